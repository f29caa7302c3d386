#include "providers/shm/connection.h"

#include "dat/common/boundary.h"

namespace dapl::shm {
namespace {

using namespace std::chrono_literals;
using transport::Ending;

/// Programs announce a service point just before they create it, so a refusal is tried again.
constexpr int max_refusals = 10;
constexpr auto retry_delay = 10ms;

Status is_this_host(const Address& address, bool& is_local) {
    Address wildcard;
    wildcard.any.sa_family = address.any.sa_family;
    is_local = address.is_loopback() || address.is_same_host(wildcard);
    if (is_local) return Status::ok();
    std::vector<InterfaceAddress> interfaces;
    DAPL_TRY(list_interfaces(interfaces));
    is_local = std::any_of(interfaces.begin(), interfaces.end(),
                           [&](const auto& each) { return each.address.is_same_host(address); });
    return Status::ok();
}

}  // namespace

Connection::Connection(Local& local)
    : local_{local},
      exit_watcher_{call<&Connection::on_peer_gone>(this)},
      watch_{local.host.reactor(), call<&Connection::on_readable>(this)},
      timer_{local.host.reactor(), call<&Connection::on_timer>(this)} {}

void Connection::begin(const transport::Offer& offer, Hello::Kind kind) {
    observer_ = &offer.observer;
    qp_ = &static_cast<Qp&>(offer.qp);
    hello_.kind = kind;
    hello_.is_datagram = qp_->setup().is_datagram ? 1 : 0;
    hello_.pd = qp_->scope().pd;
    hello_.queue = qp_->number();
    hello_.nonce_address = reinterpret_cast<uintptr_t>(&local_.keys.keys().nonce);
    hello_.set_private_data(offer.private_data);
}

Status Connection::open(const Address& address, uint64_t qualifier, const transport::Offer& offer) {
    is_active_ = true;
    begin(offer, Hello::Kind::request);
    peer().address = address;
    peer().port = qualifier;
    peer().local_port = qp_->number();

    bool is_local = false;
    DAPL_TRY(is_this_host(address, is_local));
    if (!is_local) {
        log(Level::warn, "shm joins only processes of this host, and %s is not one of its addresses",
            address.text().c_str());
        end(Ending::unreachable);
        return Status::ok();
    }

    socket_ = Descriptor{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!socket_) return fail_errno(errno, "socket", "shm");
    if (hello_.is_datagram == 0)
        DAPL_TRY(rings_.create("dapl-rings", sizeof(Rings), SharedMemory::Peers::write, rings_file_));
    state_ = State::dialling;
    dial();
    return Status::ok();
}

Status Connection::open(Descriptor socket, uint64_t qualifier, transport::PendingRequests& pending) {
    const auto pid = process_of_same_user(socket);
    if (!pid) return error(DAT_PRIVILEGES_VIOLATION);
    socket_ = std::move(socket);
    DAPL_TRY(watch_.start(socket_.get()));
    peer_pid_ = *pid;
    peer().address = local_.address;
    peer().local_port = qualifier;
    pending_ = &pending;
    state_ = State::awaiting_request;
    timer_.start(transport::PendingRequests::patience);
    return Status::ok();
}

void Connection::dial() {
    const SocketName name{service_socket_kind, peer().port};
    if (connect(socket_.get(), &name.address(), name.size()) != 0) {
        const bool is_busy = errno == EAGAIN;
        return is_busy || ++refusals_ < max_refusals ? timer_.start(retry_delay) : end(Ending::refused);
    }
    const auto pid = process_of_same_user(socket_);
    if (!pid || !watch_.start(socket_.get())) return end(Ending::refused);
    peer_pid_ = *pid;
    state_ = State::awaiting_reply;
    say_hello();
}

void Connection::say_hello() {
    const std::array files{local_.keys.file().get(), rings_file_.get()};
    const size_t count = is_active_ ? 2 : 1;
    const int number = send_hello(socket_, hello_, std::span{files}.first(hello_.is_datagram != 0 ? 0 : count));
    // A user may have only so many descriptors in flight, and a large job can reach that.
    if (number == ETOOMANYREFS) return timer_.start(retry_delay);
    rings_file_ = {};
    if (number != 0) end(Ending::refused);
}

void Connection::on_timer() {
    if (state_ == State::awaiting_request) return pending_->drop(*this);
    return state_ == State::dialling ? dial() : say_hello();
}

void Connection::on_readable() {
    Packet packet = receive_packet(socket_);
    if (packet.kind == Packet::Kind::none) return;
    if (packet.kind == Packet::Kind::hello) return on_hello(packet);
    if (packet.kind == Packet::Kind::bell && state_ == State::connected && channel_)
        return local_.scheduler.on_bell(*channel_);
    if (packet.kind == Packet::Kind::hangup) return on_peer_gone();

    log(Level::warn, "dropping an shm connection: process %d sent nonsense, or is of another version", peer_pid_);
    return state_ == State::awaiting_request ? pending_->drop(*this) : end(Ending::broken);
}

Status Connection::note_peer(const Packet& packet) {
    const Hello& hello = packet.hello;
    peer().is_datagram = hello.is_datagram != 0;
    peer().private_data = transport::PrivateData{hello.private_bytes()};
    peer().qp_num = hello.queue;
    peer_scope_ = {hello.pd, hello.queue};
    if (peer().is_datagram || hello.kind == Hello::Kind::reject) return Status::ok();

    DAPL_TRY(PeerProcess::find(local_.host.reactor(), local_.processes,
                               {peer_pid_, packet.files[0], hello.nonce_address}, local_.may_copy, process_));
    process_->add(exit_watcher_);
    return is_active_ ? Status::ok() : rings_.adopt(packet.files[1], sizeof(Rings), SharedMemory::Peers::write);
}

void Connection::on_hello(Packet& packet) {
    const Hello::Kind kind = packet.hello.kind;
    if (state_ == State::awaiting_request) {
        if (kind != Hello::Kind::request || !note_peer(packet)) return pending_->drop(*this);
        peer().port = packet.hello.queue;
        state_ = State::asked;
        timer_.stop();
        return std::exchange(pending_, nullptr)->deliver(*this);
    }
    if (state_ == State::awaiting_ready && kind == Hello::Kind::ready) return establish();
    if (state_ != State::awaiting_reply || (kind != Hello::Kind::reply && kind != Hello::Kind::reject))
        return end(Ending::broken);

    const bool is_noted =
        dat::without_exceptions([&] {
            const Status status = note_peer(packet);
            if (status && kind == Hello::Kind::reply && packet.hello.is_datagram == hello_.is_datagram) make_channel();
            return status.code();
        }) == DAT_SUCCESS;
    if (kind == Hello::Kind::reject) return end(Ending::rejected);
    hello_ = {.kind = Hello::Kind::ready, .is_datagram = hello_.is_datagram};
    if (!is_noted || packet.hello.is_datagram != hello_.is_datagram || send_hello(socket_, hello_, {}) != 0)
        return end(Ending::refused);
    establish();
}

void Connection::make_channel() {
    if (hello_.is_datagram != 0) return;
    auto& rings = rings_.as<Rings>();
    const size_t own = is_active_ ? 0 : 1;
    const transport::QpAttr& setup = qp_->setup();
    const Link link{local_.host,   local_.keys, *process_,    rings.sides[own], rings.sides[1 - own],
                    socket_.get(), setup.owner, qp_->scope(), peer_scope_};
    channel_ = std::make_unique<Channel>(link, rings.lanes[own], rings.lanes[1 - own], setup.requests, qp_->receives());
    static_cast<RcQp*>(qp_)->attach(channel_.get());
}

void Connection::establish() {
    state_ = State::connected;
    observer_->on_established();
}

Status Connection::accept(const transport::Offer& offer) {
    begin(offer, Hello::Kind::reply);
    if (state_ != State::asked) {
        end(Ending::broken);
        return Status::ok();
    }
    // If this runs out of memory, the request stays as it was, and must not call the observer.
    observer_ = nullptr;
    make_channel();
    observer_ = &offer.observer;
    state_ = State::awaiting_ready;
    say_hello();
    return Status::ok();
}

void Connection::reject(transport::Bytes private_data) {
    hello_.kind = Hello::Kind::reject;
    hello_.set_private_data(private_data);
    send_hello(socket_, hello_, {});
}

void Connection::on_peer_gone() {
    if (state_ == State::awaiting_request) return pending_->drop(*this);
    if (state_ == State::awaiting_ready) {
        // Its exit can be seen before its last packet has been read.
        const Packet packet = receive_packet(socket_);
        if (packet.kind == Packet::Kind::hello && packet.hello.kind == Hello::Kind::ready) establish();
    }
    const bool was_orderly = state_ == State::connected && channel_ && channel_->finish();
    end(was_orderly ? Ending::disconnected : Ending::broken);
}

void Connection::end(Ending ending) {
    state_ = State::closed;
    watch_.stop();
    timer_.stop();
    if (auto* observer = std::exchange(observer_, nullptr)) observer->on_ended(ending);
}

void Connection::close() {
    observer_ = nullptr;
    end(Ending::disconnected);
    if (channel_) {
        channel_->stop();
        static_cast<RcQp*>(qp_)->attach(nullptr);
        channel_.reset();
    }
    exit_watcher_.unlink();
    if (socket_) shutdown(socket_.get(), SHUT_RDWR);  // A forked child may still hold it open.
    socket_ = {};
    rings_file_ = {};
}

}  // namespace dapl::shm
