#include "providers/openib/scm/connection.h"

#include <netinet/tcp.h>

#include <bit>

namespace dapl::openib::scm {
namespace {

using namespace std::chrono_literals;
using transport::Ending;

/// When thousands of ranks start at once, the peer's backlog overflows, and its kernel drops or resets
/// connections. The delay doubles each time.
constexpr int max_overloads = 8;
constexpr auto delay_after_overload = 10ms;

bool is_overload(int number) { return number == ETIMEDOUT || number == ECONNRESET || number == EPIPE; }

constexpr size_t word_size = 4;
constexpr std::array<uint8_t, word_size> dreq_word{0x00, 0x00, 0xDE, 0xAD};

void configure(const Descriptor& socket) {
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    // Qualifiers map to ports that the kernel also gives to outgoing connections. Without this, such a connection
    // would keep a service point off its port, even for a minute after it has closed.
    setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
}

/// The reference reports this as its peer's address.
wire::QueueAddress own_address(const Descriptor& socket) {
    return wire::QueueAddress::decode(
        std::bit_cast<std::array<uint8_t, sizeof(Address)>>(Address::of_socket(socket.get())));
}

}  // namespace

Connection::Connection(Device& device, const Address& local_address)
    : StreamConnection{device.host()},
      device_{device},
      local_address_{local_address},
      watch_{device.host().reactor(), call<&Connection::read>(this)} {}

void Connection::prepare(const transport::Offer& offer) {
    device_.catch_up();
    const Port& port = device_.port();
    handshake_.emplace(port, port.attributes().lid, port.gids().preferred(gid_for(local_address_)), offer);
}

Status Connection::open(const Address& address, const transport::Offer& offer) {
    peer().address = target_ = address;
    peer().port = address.port();
    return connect(offer);
}

Status Connection::open(Descriptor socket, transport::PendingRequests& pending) {
    socket_ = std::move(socket);
    configure(socket_);
    DAPL_TRY(watch_.start(socket_.get()));
    peer().address = Address::of_peer(socket_.get());
    peer().port = peer().address.port();
    peer().local_port = Address::of_socket(socket_.get()).port();
    await_req(pending);
    return Status::ok();
}

Status Connection::dial() {
    if (!explanation().take_from([&] { return device_.port().check_active(); })) {
        end(Ending::unreachable);
        return Status::ok();
    }
    socket_ = Descriptor{socket(target_.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!socket_) return fail_errno(errno, "socket", device_.port().name());
    configure(socket_);
    if (::connect(socket_.get(), &target_.any, target_.size()) == 0 || errno == EINPROGRESS)
        return watch_.start(socket_.get(), EPOLLOUT);
    on_connect_result(errno);
    return Status::ok();
}

bool Connection::redials_after(int number) {
    if (!is_overload(number) || overloads_ == max_overloads) return false;
    redial(delay_after_overload * (1 << overloads_++));
    return true;
}

void Connection::on_connect_result(int number) {
    if (!redials_after(number)) on_dialled(is_overload(number) ? ETIMEDOUT : number);
}

void Connection::read() {
    if (state() == State::dialling) {
        int number = 0;
        socklen_t size = sizeof number;
        getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &number, &size);
        if (number != 0 || Address::of_peer(socket_.get()).family() != AF_UNSPEC) on_connect_result(number);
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
    if (state() == State::awaiting_req || state() == State::req_sent) {
        const auto [result, message, size] = wire::decode_stream(input, speaks_old_version_);
        if (result == wire::StreamResult::State::incomplete) return;
        input_size_ = 0;
        if (result != wire::StreamResult::State::complete) {
            log(Level::info, "%s sent something that is no connection message", peer().address.text().c_str());
            if (state() == State::req_sent) explanation().set("what listens there is no scm adapter");
            return end(Ending::broken);
        }
        note_message(message, peer());
        received_ = message;
        if (message.kind == wire::Kind::req) return on_message(CmMessage::req);
        if (message.kind == wire::Kind::rep) return on_message(CmMessage::rep);
        return on_message(message.kind == wire::Kind::consumer_rej ? CmMessage::rej : CmMessage::provider_rej);
    }

    if (state() == State::rep_sent) {
        if (input.size() < word_size) return;
        if (input[2] != 0 || input[3] != static_cast<uint8_t>(wire::Kind::rtu)) return end(Ending::broken);
        input_size_ -= word_size;
        on_message(CmMessage::rtu);
    }
    if (input_size_ > 0) on_message(CmMessage::dreq);
}

void Connection::on_hangup(int number) {
    if (state() == State::req_sent) {
        if (redials_after(number)) return;
        // Versions 6 and 7 hang up on a header that is shorter than theirs.
        if (!std::exchange(speaks_old_version_, true)) return redial({});
    }
    explain_hang_up(number);
    end(number != 0 ? Ending::broken : Ending::disconnected);
}

bool Connection::send_req() {
    peer().local_port = Address::of_socket(socket_.get()).port();
    wire::Message request;
    handshake_->fill_request(request);
    if (speaks_old_version_) request.version = wire::version_with_reads;
    request.target = own_address(socket_);
    if (!watch_.start(socket_.get())) return false;
    errno = 0;
    return write(request) || redials_after(errno);
}

bool Connection::send(CmMessage message) {
    wire::Message answer;
    switch (message) {
        case CmMessage::req: return send_req();
        case CmMessage::rep:
            if (!explanation().take_from([&] { return handshake_->answer(received_, answer, peer()); })) return false;
            answer.target = own_address(socket_);
            expect_rtu_within(transport::PendingRequests::patience);
            return write(answer);
        case CmMessage::rtu:
            answer.kind = wire::Kind::rtu;
            return explanation().take_from([&] { return handshake_->finish(received_, peer()); }) &&
                   write(wire::encode(answer).bytes().first(word_size));
        case CmMessage::dreq:
            // Between datagram endpoints, the reference would read this into the wrong place.
            return handshake_->is_datagram() || write(dreq_word);
        default:
            answer = received_;
            answer.kind = message == CmMessage::rej ? wire::Kind::consumer_rej : wire::Kind::rej;
            answer.set_private_data(message == CmMessage::rej ? private_data().bytes() : transport::Bytes{});
            return write(answer);
    }
}

bool Connection::write(const wire::Message& message) {
    return write(wire::encode(message, message.version < wire::version_with_short_header ? wire::padded_header_size
                                                                                         : wire::header_size)
                     .bytes());
}

// The socket's buffer is all but empty, so a short write is a failure.
bool Connection::write(wire::Bytes bytes) {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void Connection::hang_up() {
    watch_.stop();
    if (socket_) shutdown(socket_.get(), SHUT_WR);  // A forked child may still hold it open.
    socket_ = {};
    input_size_ = 0;
}

}  // namespace dapl::openib::scm
