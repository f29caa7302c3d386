#include "providers/common/tcp_connection.h"

#include <netinet/tcp.h>

#include "dat/common/newer_linux.h"

namespace dapl::transport {
namespace {

/// When thousands of ranks start at once, the peer's backlog overflows, and its kernel drops or resets
/// connections. The delay doubles each time.
constexpr int max_overloads = 8;
constexpr std::chrono::milliseconds delay_after_overload{10};

bool is_overload(int number) { return number == ETIMEDOUT || number == ECONNRESET || number == EPIPE; }

bool turn_on(const Descriptor& socket, int level, int option) {
    const int on = 1;
    return setsockopt(socket.get(), level, option, &on, sizeof on) == 0;
}

Status configure(const Descriptor& socket) {
    // Qualifiers map to ports that the kernel also gives to outgoing connections. Without SO_REUSEADDR, such a
    // connection would keep a service point off its port, even for a minute after it has closed.
    if (turn_on(socket, IPPROTO_TCP, TCP_NODELAY) && turn_on(socket, SOL_SOCKET, SO_KEEPALIVE) &&
        turn_on(socket, SOL_SOCKET, SO_REUSEADDR))
        return Status::ok();
    return fail_errno(errno, "setsockopt", "a connection");
}

}  // namespace

Status TcpConnection::adopt(Descriptor socket, PendingRequests& pending) {
    socket_ = std::move(socket);
    DAPL_TRY(configure(socket_));
    DAPL_TRY(watch_.start(socket_.get()));
    peer().address = Address::of_peer(socket_.get());
    peer().port = peer().address.port();
    peer().local_port = Address::of_socket(socket_.get()).port();
    await_req(pending);
    return Status::ok();
}

Status TcpConnection::dial_to(const Address& target, const Address* source) {
    socket_ = Descriptor{socket(target.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!socket_) return fail_errno(errno, "socket", "a connection");
    DAPL_TRY(configure(socket_));
    if (source != nullptr) {
        turn_on(socket_, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);  // So one port can serve many peers.
        if (bind(socket_.get(), &source->any, source->size()) != 0)
            return fail_errno(errno, "bind", source->name().data());
    }
    if (::connect(socket_.get(), &target.any, target.size()) == 0 || errno == EINPROGRESS)
        return watch_.start(socket_.get(), EPOLLOUT);
    on_connect_result(errno);
    return Status::ok();
}

bool TcpConnection::redials_after(int number) {
    if (!is_overload(number) || overloads_ == max_overloads) return false;
    redial(delay_after_overload * (1 << overloads_++));
    return true;
}

void TcpConnection::on_connect_result(int number) {
    if (redials_after(number)) return;
    if (number == 0) {
        peer().local_port = Address::of_socket(socket_.get()).port();
        watch_.change(EPOLLIN);
    }
    on_dialled(is_overload(number) ? ETIMEDOUT : number);
}

void TcpConnection::read() {
    if (state() != State::dialling) return on_readable();
    int number = 0;
    socklen_t size = sizeof number;
    if (getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &number, &size) != 0) number = errno;
    if (number != 0 || Address::of_peer(socket_.get()).family() != AF_UNSPEC) on_connect_result(number);
}

bool TcpConnection::write(Bytes bytes) {
    errno = 0;
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void TcpConnection::hang_up() {
    watch_.stop();
    if (socket_) shutdown(socket_.get(), SHUT_WR);  // A child may still hold it open.
    socket_ = {};
}

}  // namespace dapl::transport
