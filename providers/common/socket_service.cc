#include "providers/common/socket_service.h"

namespace dapl::transport {

SocketService::SocketService(Reactor& reactor, ListenerObserver& observer, Adopt adopt)
    : adopt_{std::move(adopt)},
      watch_{reactor, call<&SocketService::on_readable>(this)},
      pause_{reactor, call<&SocketService::resume>(this)},
      pending_{observer} {}

Status SocketService::open(int type, const sockaddr& address, socklen_t size) {
    socket_ = Descriptor{socket(address.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!socket_) return fail_errno(errno, "socket", "a service point");
    const int on = 1;
    setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(socket_.get(), &address, size) != 0 || listen(socket_.get(), SOMAXCONN) != 0) {
        return errno == EADDRINUSE ? error(DAT_CONN_QUAL_IN_USE) : fail_errno(errno, "bind", "a service point");
    }
    return watch_.start(socket_.get());
}

void SocketService::on_readable() {
    Descriptor accepted{accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (accepted) {
        has_logged_failure_ = false;
        std::unique_ptr<Connection> connection;
        if (adopt_(std::move(accepted), pending_, connection)) pending_.add(std::move(connection));
        if (!pending_.is_full()) return;
    } else if (errno == EAGAIN || errno == ECONNABORTED) {
        return;
    } else if (!std::exchange(has_logged_failure_, true)) {
        static_cast<void>(fail_errno(errno, "accept", "a service point"));
    }
    // There is no room, descriptor or memory for more. Further clients wait in the kernel's backlog for a while.
    watch_.stop();
    pause_.start(std::chrono::milliseconds{100});
}

void SocketService::resume() {
    if (!watch_.start(socket_.get())) pause_.start(std::chrono::seconds{1});
}

}  // namespace dapl::transport
