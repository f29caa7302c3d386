#include "providers/common/socket_listener.h"

namespace dapl {

SocketListener::SocketListener(Reactor& reactor, std::function<void(Descriptor)> on_connection)
    : on_connection_{std::move(on_connection)},
      watch_{reactor, call<&SocketListener::on_readable>(this)},
      pause_{reactor, call<&SocketListener::resume>(this)} {}

Status SocketListener::open(int type, const sockaddr& address, socklen_t size) {
    socket_ = Descriptor{socket(address.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!socket_) return fail_errno(errno, "socket", "a service point");
    const int on = 1;
    setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(socket_.get(), &address, size) != 0 || listen(socket_.get(), SOMAXCONN) != 0) {
        return errno == EADDRINUSE ? error(DAT_CONN_QUAL_IN_USE) : fail_errno(errno, "bind", "a service point");
    }
    return watch_.start(socket_.get());
}

void SocketListener::on_readable() {
    Descriptor accepted{accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (accepted) {
        has_complained_ = false;
        return on_connection_(std::move(accepted));
    }
    if (errno == EAGAIN || errno == ECONNABORTED) return;

    // Out of descriptors or memory. The socket stays readable, so look away from it for a while.
    if (!std::exchange(has_complained_, true)) static_cast<void>(fail_errno(errno, "accept", "a service point"));
    pause();
}

void SocketListener::pause() {
    watch_.stop();
    pause_.start(std::chrono::milliseconds{100});
}

void SocketListener::resume() {
    if (!watch_.start(socket_.get())) pause_.start(std::chrono::seconds{1});
}

}  // namespace dapl
