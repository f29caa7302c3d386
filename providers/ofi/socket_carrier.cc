#include "providers/ofi/socket_carrier.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace dapl::ofi {
namespace {

/// These calls do not go through libc, where they are cancellation points. For one buffer, the plain one is quicker.
ssize_t transfer(long plain_call, long message_call, int socket, std::span<const iovec> buffers, int flags) {
    long result = 0;
    if (buffers.size() == 1) {
        result = syscall(plain_call, socket, buffers[0].iov_base, buffers[0].iov_len, flags, nullptr, nullptr);
    } else {
        msghdr message{};
        message.msg_iov = const_cast<iovec*>(buffers.data());
        message.msg_iovlen = buffers.size();
        result = syscall(message_call, socket, &message, flags);
    }
    return result >= 0 ? result : -errno;
}

}  // namespace

Status SocketCarrier::open(int socket, const std::array<int, 2>& epolls, void* data) {
    socket_ = socket;
    epolls_ = epolls;
    data_ = data;
    const Status status =
        control(EPOLL_CTL_ADD) ? watch_.start(socket_) : fail_errno(errno, "epoll_ctl", "this process");
    if (!status) close();
    return status;
}

void SocketCarrier::close() {
    if (!is_open()) return;
    control(EPOLL_CTL_DEL);
    watch_.stop();
    socket_ = -1;
}

ssize_t SocketCarrier::write(std::span<const iovec> buffers, bool has_more) {
    const ssize_t count = transfer(SYS_sendto, SYS_sendmsg, socket_, buffers, MSG_NOSIGNAL | (has_more ? MSG_MORE : 0));
    if (count > 0) written_ += count;
    return count;
}

ssize_t SocketCarrier::read(std::span<const iovec> buffers) {
    return is_open() ? transfer(SYS_recvfrom, SYS_recvmsg, socket_, buffers, 0) : -EAGAIN;
}

void SocketCarrier::change_interests(bool wants_room) {
    wants_room_ = wants_room;
    control(EPOLL_CTL_MOD);
    if (!is_polled_) watch_.change(events());
}

void SocketCarrier::set_polled(bool is_polled) {
    is_polled_ = is_polled;
    if (is_open()) watch_.change(is_polled ? 0 : events());
}

bool SocketCarrier::control(int operation) {
    bool has_succeeded = true;
    for (const int each : epolls_) {
        epoll_event event{.events = events(), .data = {.ptr = data_}};
        if (each >= 0 && epoll_ctl(each, operation, socket_, &event) != 0) has_succeeded = false;
    }
    return has_succeeded;
}

uint64_t SocketCarrier::delivered() const {
    int waiting = 0;
    ioctl(socket_, SIOCOUTQ, &waiting);
    return written_ - waiting;
}

}  // namespace dapl::ofi
