#include "providers/shm/connection.h"

#include "dapl/support/interfaces.h"

#include "dat/common/boundary.h"

namespace dapl::shm {
namespace {

using namespace std::chrono_literals;
using transport::Ending;

constexpr const char* only_this_host =
    "shm joins only processes that share a host and a network namespace, which containers may not: others need a verbs "
    "adapter, or ofa-v2-tcp";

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
    : StreamConnection{local.host},
      local_{local},
      watch_{local.host.reactor(), call<&Connection::read>(this)},
      retry_timer_{local.host.reactor(), call<&Connection::say_hello_again>(this)} {
    rendezvous_.rings = std::make_shared<SharedMemory>();
}

Status Connection::open(const Address& address, uint64_t qualifier, const transport::Offer& offer) {
    rendezvous_.is_active = true;
    peer().address = address;
    peer().port = qualifier;
    peer().local_port = offer.qp.number();
    if (!static_cast<Qp&>(offer.qp).attr().is_datagram)
        DAPL_TRY(rendezvous_.rings->create("dapl-rings", sizeof(Rings), rings_file_));
    return connect(offer);
}

Status Connection::open(Descriptor socket, uint64_t qualifier, transport::PendingRequests& pending) {
    DAPL_TRY(adopt_socket(std::move(socket)));
    peer().address = local_.address;
    peer().local_port = qualifier;
    await_req(pending);
    return Status::ok();
}

Status Connection::adopt_socket(Descriptor socket) {
    DAPL_TRY(find_process_of_same_user(socket, peer().process));
    socket_ = std::move(socket);
    return watch_.start(socket_.get());
}

void Connection::prepare(const transport::Offer& offer) {
    qp_ = &static_cast<Qp&>(offer.qp);
    hello_.is_datagram = qp_->attr().is_datagram ? 1 : 0;
    hello_.pd = qp_->scope().pd;
    hello_.qp_num = qp_->number();
    hello_.service_thread = local_.host.reactor().thread().kernel_id();
    hello_.nonce_address = reinterpret_cast<uintptr_t>(&local_.keys.keys().start().nonce);
    if (!rendezvous_.is_active) attach_qp();
}

void Connection::attach_qp() {
    if (hello_.is_datagram != 0) return;
    rendezvous_.socket = socket_.get();
    static_cast<RcQp*>(qp_)->attach(rendezvous_);
    attached_ = static_cast<RcQp*>(qp_);
}

Status Connection::dial() {
    bool is_local = false;
    DAPL_TRY(is_this_host(peer().address, is_local));
    if (!is_local) {
        explanation().set("that is not an address of this network namespace (%s)", only_this_host);
        on_dialled(EHOSTUNREACH);
        return Status::ok();
    }
    Descriptor dialling{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!dialling) return fail_errno(errno, "socket", "shm");
    const SocketName name = local_.names.of_service(peer().port);
    if (::connect(dialling.get(), &name.address(), name.size) != 0) {
        const int number = errno;
        // On every host, an shm adapter gives its address as 127.0.0.1.
        if (number == ECONNREFUSED)
            explanation().set("nothing listens there in this network namespace (%s)", only_this_host);
        on_dialled(number);
    } else {
        on_dialled(explanation().take_from(adopt_socket(std::move(dialling))) ? 0 : ECONNRESET);
    }
    return Status::ok();
}

bool Connection::send(CmMessage message) {
    // A hang-up says the rest, and the rings say whether it was in good order.
    if (message == CmMessage::provider_rej || message == CmMessage::dreq) return true;
    hello_.kind = message;
    hello_.set_private_data(message == CmMessage::rtu ? transport::Bytes{} : private_data().bytes());
    return say_hello();
}

bool Connection::say_hello() {
    const std::array files{local_.keys.file().get(), rings_file_.get()};
    const size_t count = hello_.kind == Hello::Kind::req ? 2 : (hello_.kind == Hello::Kind::rep ? 1 : 0);
    const int number = send_hello(socket_, hello_, std::span{files}.first(hello_.is_datagram != 0 ? 0 : count));
    // A user may have only so many descriptors in flight, and a large job can reach that.
    if (number == ETOOMANYREFS) {
        retry_timer_.start(10ms);
        return true;
    }
    rings_file_ = {};
    return number == 0;
}

void Connection::say_hello_again() {
    if (!say_hello()) end(Ending::refused);
}

void Connection::read() {
    const Packet packet = receive_packet(socket_);
    switch (packet.kind) {
        case Packet::Kind::none: return;
        case Packet::Kind::hello: return on_hello(packet);
        case Packet::Kind::hangup: return on_peer_gone();
        case Packet::Kind::doorbell:
            if (state() == State::established && attached_ != nullptr) return attached_->on_doorbell();
            [[fallthrough]];
        case Packet::Kind::garbage: explanation().set("the peer sent a packet that makes no sense"); break;
        case Packet::Kind::other_version:
            explanation().set(
                "it speaks version %u of the shm protocol, and we speak version %u (run both on the same dapl-ng)",
                packet.hello.version & 0xFF, protocol_version & 0xFF);
            if (state() == State::awaiting_req) send(CmMessage::rej);  // So the peer can say the same.
    }
    end(Ending::broken);
}

void Connection::on_hello(const Packet& packet) {
    const auto note = [&] { return dat::without_exceptions<Status>([&] { return note_peer(packet); }); };
    if ((state() == State::awaiting_req || state() == State::req_sent) && !explanation().take_from(note()))
        return end(Ending::refused);
    on_message(packet.hello.kind);
}

Status Connection::note_peer(const Packet& packet) {
    const Hello& hello = packet.hello;
    peer().is_datagram = hello.is_datagram != 0;
    peer().private_data = transport::PrivateData{hello.private_bytes()};
    peer().qp_num = hello.qp_num;
    if (!rendezvous_.is_active) peer().port = hello.qp_num;
    if (hello.kind != (rendezvous_.is_active ? Hello::Kind::rep : Hello::Kind::req)) return Status::ok();
    if (rendezvous_.is_active && hello.is_datagram != hello_.is_datagram) return error(DAT_INVALID_PARAMETER);
    if (peer().is_datagram) return Status::ok();
    if (packet.has_lost_files)
        return fail(out_of(DAT_RESOURCE_DEVICE), "this process has run out of descriptors (raise ulimit -n)");

    rendezvous_.peer_scope = {hello.pd, hello.qp_num};
    DAPL_TRY(local_.processes.find(peer().process, packet, local_.may_copy, rendezvous_.process));
    rendezvous_.process->add(socket_);
    if (!rendezvous_.is_active) {
        DAPL_TRY(rendezvous_.rings->adopt(packet.files[1], sizeof(Rings), sizeof(Rings)));
        return rendezvous_.rings->make_writable(sizeof(Rings));
    }
    attach_qp();
    return Status::ok();
}

void Connection::on_peer_gone() {
    const uint32_t left = state() == State::established && attached_ != nullptr ? attached_->on_hang_up() : is_open;
    if (left == is_open) explain_hang_up(0);
    end(left == is_closed ? Ending::disconnected : Ending::broken);
}

void Connection::stop_reading() {
    watch_.stop();
    retry_timer_.stop();
    socket_.unlink();
    rings_file_ = {};
}

void Connection::hang_up() {
    if (socket_) shutdown(socket_.get(), SHUT_RDWR);  // A forked child may still hold it open.
    socket_ = Descriptor{};
}

}  // namespace dapl::shm
