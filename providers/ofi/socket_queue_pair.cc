#include "providers/ofi/socket_queue_pair.h"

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

Status SocketQp::open() {
    for (const Cq::Member& each : members()) {
        if (each.cq != nullptr) DAPL_TRY(static_cast<Poller*>(each.cq)->open_epoll());
    }
    return Status::ok();
}

Status SocketQp::open_carrier(int socket) {
    socket_ = socket;
    count_socket(1);
    Status status = control(EPOLL_CTL_ADD) ? watch_.start(socket_) : fail_errno(errno, "epoll_ctl", "this process");
    if (!status) close_carrier();
    return status;
}

void SocketQp::close_carrier() {
    if (socket_ < 0) return;
    control(EPOLL_CTL_DEL);
    watch_.stop();
    socket_ = -1;
    count_socket(-1);
}

bool SocketQp::control(int operation) {
    bool has_succeeded = true;
    for (const Cq::Member& each : members()) {
        epoll_event event{.events = events(), .data = {.ptr = this}};
        if (each.cq != nullptr && epoll_ctl(each.cq->links_descriptor(), operation, socket_, &event) != 0)
            has_succeeded = false;
    }
    return has_succeeded;
}

void SocketQp::count_socket(int change) {
    for (const Cq::Member& each : members()) {
        if (each.cq != nullptr) static_cast<Poller*>(each.cq)->count_socket(change);
    }
}

ssize_t SocketQp::write(std::span<std::byte> own, const Payload* payload, bool has_more) {
    Iov buffers;
    if (!own.empty()) buffers.append(own);
    if (payload == nullptr) return send(buffers.entries(), has_more);
    const std::scoped_lock pin{payload->keys};
    return buffers.resolve(payload->keys, payload->range, payload->size) ? send(buffers.entries(), has_more) : -EFAULT;
}

ssize_t SocketQp::send(std::span<const iovec> buffers, bool has_more) {
    const ssize_t count = transfer(SYS_sendto, SYS_sendmsg, socket_, buffers, MSG_NOSIGNAL | (has_more ? MSG_MORE : 0));
    if (count > 0) written_ += count;
    return count;
}

ssize_t SocketQp::read(std::span<const iovec> buffers) {
    return is_connected() ? transfer(SYS_recvfrom, SYS_recvmsg, socket_, buffers, 0) : -EAGAIN;
}

void SocketQp::settle_carrier() {
    if (wants_room_ == is_blocked()) return;
    wants_room_ = is_blocked();
    control(EPOLL_CTL_MOD);
    if (!is_polled()) watch_.change(events());
}

void SocketQp::set_poller(const Poller* poller) {
    poller_ = poller;
    if (is_connected()) watch_.change(is_polled() ? 0 : events());
}

bool SocketQp::give_back() {
    set_poller(nullptr);
    if (!is_connected()) return false;
    const bool had_work = receive_frames() || keeps_peer_waiting();
    transmit(true);
    return had_work;
}

void SocketQp::on_ready() {
    const std::scoped_lock held{*this};
    if (!is_connected() || !receive()) return;
    // Its pollers may never be the first to find its data, so they are told.
    has_been_served_ = true;
    ask_for_visits();
    transmit();
}

uint64_t SocketQp::delivered() const {
    int waiting = 0;
    ioctl(socket_, SIOCOUTQ, &waiting);
    return written_ - waiting;
}

}  // namespace dapl::ofi
