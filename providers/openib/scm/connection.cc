#include "providers/openib/scm/connection.h"

#include <netinet/tcp.h>

#include <bit>

namespace dapl::openib::scm {
namespace {

using namespace std::chrono_literals;
using transport::Ending;

/// Programs announce a service point just before they create it, so a refusal is tried again.
constexpr int max_refusals = 5;
constexpr auto delay_after_refusal = 25ms;
/// When thousands of ranks start at once, the peer's backlog overflows, and its kernel drops or resets
/// connections. The delay doubles each time.
constexpr int max_overloads = 8;
constexpr auto delay_after_overload = 10ms;

bool is_overload(int number) { return number == ETIMEDOUT || number == ECONNRESET || number == EPIPE; }

constexpr size_t word_size = 4;
constexpr std::array<uint8_t, word_size> goodbye{0x00, 0x00, 0xDE, 0xAD};

void configure(const Descriptor& socket) {
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

template <auto Get>
Address name_of(const Descriptor& socket) {
    Address address;
    socklen_t size = sizeof address;
    Get(socket.get(), &address.any, &size);
    return address;
}

}  // namespace

Connection::Connection(Device& device, const Address& local_address)
    : device_{device},
      local_address_{local_address},
      watch_{device.host().reactor(), call<&Connection::on_ready>(this)},
      timer_{device.host().reactor(), call<&Connection::on_timer>(this)} {}

void Connection::begin(const transport::Offer& offer) {
    device_.catch_up();
    const Port& port = device_.port();
    observer_ = &offer.observer;
    handshake_.emplace(port, port.attributes().lid, port.gids().preferred(gid_for(local_address_)), offer);
}

Status Connection::open(const Address& address, const transport::Offer& offer) {
    begin(offer);
    peer().address = address;
    target_ = address;
    if (device_.port().check_active()) return dial();
    end(Ending::unreachable);
    return Status::ok();
}

Status Connection::open(Descriptor socket, transport::PendingRequests& pending) {
    socket_ = std::move(socket);
    configure(socket_);
    DAPL_TRY(watch_.start(socket_.get()));
    peer().address = name_of<getpeername>(socket_);
    peer().port = peer().address.port();
    peer().local_port = name_of<getsockname>(socket_).port();
    pending_ = &pending;
    state_ = State::awaiting_request;
    timer_.start(transport::PendingRequests::patience);
    return Status::ok();
}

Status Connection::dial() {
    socket_ = Descriptor{socket(target_.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!socket_) return fail_errno(errno, "socket", device_.port().name());
    configure(socket_);
    state_ = State::dialling;
    if (::connect(socket_.get(), &target_.any, target_.size()) == 0 || errno == EINPROGRESS)
        return watch_.start(socket_.get(), EPOLLOUT);
    on_dialled(errno);
    return Status::ok();
}

void Connection::redial(Clock::duration delay) {
    drop_socket();
    state_ = State::dialling;
    timer_.start(delay);
}

bool Connection::redials_after(int number) {
    if (!is_overload(number) || overloads_ == max_overloads) return false;
    redial(delay_after_overload * (1 << overloads_++));
    return true;
}

void Connection::on_dialled(int number) {
    if (number == ECONNREFUSED) return ++refusals_ < max_refusals ? redial(delay_after_refusal) : end(Ending::refused);
    if (redials_after(number)) return;
    if (number != 0) return end(Ending::unreachable);

    const Address local = name_of<getsockname>(socket_);
    peer().local_port = local.port();
    wire::Message request;
    handshake_->fill_request(request);
    if (speaks_old_version_) request.version = wire::version_with_reads;
    // The reference reports this as its peer's address.
    request.target = wire::QueueAddress::decode(std::bit_cast<std::array<uint8_t, sizeof local>>(local));
    state_ = State::awaiting_reply;
    if (!watch_.start(socket_.get())) return end(Ending::refused);
    errno = 0;
    if (!send(request) && !redials_after(errno)) end(Ending::refused);
}

void Connection::on_timer() {
    if (state_ == State::awaiting_request) return pending_->drop(*this);
    if (state_ != State::dialling || !dial()) end(Ending::unreachable);
}

void Connection::on_ready() {
    if (state_ == State::dialling) {
        int number = 0;
        socklen_t size = sizeof number;
        getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &number, &size);
        if (number != 0 || name_of<getpeername>(socket_).family() != AF_UNSPEC) on_dialled(number);
        return;
    }
    const ssize_t count = recv(socket_.get(), &input_[input_size_], input_.size() - input_size_, 0);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return on_hangup(count < 0 ? errno : 0);
    input_size_ += count;
    on_bytes();
}

void Connection::on_bytes() {
    const wire::Bytes input{input_.data(), input_size_};
    if (state_ == State::awaiting_request || state_ == State::awaiting_reply) {
        const auto [result, message, size] = wire::decode_stream(input, speaks_old_version_);
        if (result == wire::StreamResult::State::incomplete) return;
        input_size_ = 0;
        if (result == wire::StreamResult::State::complete) return on_message(message);
        log(Level::info, "%s sent something that is no connection message", peer().address.text().c_str());
        return state_ == State::awaiting_request ? pending_->drop(*this) : end(Ending::broken);
    }

    if (state_ == State::awaiting_ready) {
        if (input.size() < word_size) return;
        if (input[2] != 0 || input[3] != static_cast<uint8_t>(wire::Kind::ready)) return end(Ending::broken);
        state_ = State::connected;
        timer_.stop();
        observer_->on_established();
        input_size_ -= word_size;
    }
    if (input_size_ > 0) end(Ending::disconnected);
}

void Connection::on_message(const wire::Message& message) {
    note_message(message, peer());
    if (state_ == State::awaiting_request) {
        if (message.kind != wire::Kind::request) return pending_->drop(*this);
        request_ = message;
        state_ = State::asked;
        timer_.stop();
        return std::exchange(pending_, nullptr)->deliver(*this);
    }

    if (message.kind == wire::Kind::consumer_reject) return end(Ending::rejected);
    if (message.kind != wire::Kind::reply || !handshake_->finish(message, peer())) return end(Ending::refused);
    wire::Message ready;
    ready.kind = wire::Kind::ready;
    if (!send(wire::encode(ready).bytes().first(word_size))) return end(Ending::refused);
    state_ = State::connected;
    observer_->on_established();
}

void Connection::on_hangup(int number) {
    if (state_ == State::awaiting_request) return pending_->drop(*this);
    if (state_ == State::awaiting_reply) {
        if (redials_after(number)) return;
        // Versions 6 and 7 hang up on a header that is shorter than theirs.
        if (!std::exchange(speaks_old_version_, true)) return redial({});
    }
    end(number != 0 ? Ending::broken : Ending::disconnected);
}

Status Connection::accept(const transport::Offer& offer) {
    begin(offer);
    wire::Message reply;
    if (state_ != State::asked || !handshake_->answer(request_, reply, peer())) {
        end(Ending::broken);
        return Status::ok();
    }
    const Address local = name_of<getsockname>(socket_);
    reply.target = wire::QueueAddress::decode(std::bit_cast<std::array<uint8_t, sizeof local>>(local));
    state_ = State::awaiting_ready;
    timer_.start(transport::PendingRequests::patience);
    if (!send(reply)) end(Ending::broken);
    return Status::ok();
}

void Connection::refuse(wire::Kind kind, transport::Bytes private_data) {
    if (state_ != State::asked) return;
    wire::Message answer = request_;
    answer.kind = kind;
    answer.set_private_data(private_data);
    send(answer);
    state_ = State::closed;
}

void Connection::reject(transport::Bytes private_data) { refuse(wire::Kind::consumer_reject, private_data); }

void Connection::close() {
    refuse(wire::Kind::reject, {});
    // Between datagram endpoints, the reference would read this into the wrong place.
    if (state_ == State::connected && !handshake_->is_datagram()) send(goodbye);
    state_ = State::closed;
    observer_ = nullptr;
    timer_.stop();
    drop_socket();
}

void Connection::end(Ending ending) {
    // The socket stays open until close(), which the core calls once the queue pair has stopped.
    refuse(wire::Kind::reject, {});
    state_ = State::closed;
    timer_.stop();
    watch_.stop();
    if (auto* observer = std::exchange(observer_, nullptr)) observer->on_ended(ending);
}

bool Connection::send(const wire::Message& message) {
    return send(wire::encode(message, message.version < wire::version_with_short_header ? wire::padded_header_size
                                                                                        : wire::header_size)
                    .bytes());
}

// The socket's buffer is all but empty, so a short write is a failure.
bool Connection::send(wire::Bytes bytes) {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void Connection::drop_socket() {
    watch_.stop();
    if (socket_) shutdown(socket_.get(), SHUT_WR);  // A forked child may still hold it open.
    socket_ = {};
    input_size_ = 0;
}

}  // namespace dapl::openib::scm
