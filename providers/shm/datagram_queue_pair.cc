#include "providers/shm/datagram_queue_pair.h"

#include "dat/common/boundary.h"
#include "providers/software/iov.h"

namespace dapl::shm {
namespace {

using namespace std::chrono_literals;
using transport::datagram_header_size;

/// A socket holds only a few datagrams. One that finds it full waits this long before it is dropped.
constexpr auto send_timeout = 500ms;
constexpr auto retry_interval = 1ms;

}  // namespace

UdQp::UdQp(Local& local, const transport::QpAttr& attr)
    : Qp{local.host, attr, lock_},
      names_{local.names},
      keys_{local.keys, nullptr},
      watch_{local.host.reactor(), call<&UdQp::on_readable>(this)},
      timer_{local.host.reactor(), call<&UdQp::send_delayed>(this)} {}

Status UdQp::open() {
    socket_ = Descriptor{socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    const int on = 1;
    if (!socket_ || setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0)
        return fail_errno(errno, "socket", "shm", DAT_RESOURCE_TEP);

    // The top bit keeps these numbers apart from those of reliable queue pairs.
    for (auto number = static_cast<uint32_t>(Clock::now().time_since_epoch().count());; ++number) {
        set_number(number | 1U << 31);
        const SocketName name = names_.of_datagram_qp(this->number());
        if (bind(socket_.get(), &name.address(), name.size) == 0) return watch_.start(socket_.get());
        if (errno != EADDRINUSE) return fail_errno(errno, "bind", "shm", DAT_RESOURCE_TEP);
    }
}

Status UdQp::post(const transport::Request& request) {
    const std::scoped_lock held{lock_};
    std::array<std::byte, mtu> storage;
    DAT_DTO_COMPLETION_STATUS status = DAT_DTO_ERR_FLUSHED;
    if (!is_stopped()) {
        const Range source{request.segments, DAT_MEM_PRIV_LOCAL_READ_FLAG, scope(), 0};
        status = gather(keys_, source, storage.data(), request.length) ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION;
    }
    const std::span<const std::byte> bytes{storage.data(), status == DAT_DTO_SUCCESS ? request.length : 0};

    if (delayed_.empty() && (status != DAT_DTO_SUCCESS || send(request.rkey, bytes))) {
        complete_request(request.id, status);
    } else {
        delayed_.push_back({.id = request.id,
                            .status = status,
                            .destination = request.rkey,
                            .bytes = {bytes.begin(), bytes.end()},
                            .deadline = Clock::now() + send_timeout});
        if (delayed_.size() == 1) timer_.start(retry_interval);
    }
    return Status::ok();
}

bool UdQp::send(uint32_t destination, std::span<const std::byte> bytes) {
    const dat::NoCancellation no_cancellation;
    const SocketName name = names_.of_datagram_qp(destination);
    return sendto(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL, &name.address(), name.size) >= 0 ||
           errno != EAGAIN;
}

void UdQp::send_delayed() {
    const std::scoped_lock held{lock_};
    for (; !delayed_.empty(); delayed_.pop_front()) {
        const Delayed& first = delayed_.front();
        if (first.status == DAT_DTO_SUCCESS && !send(first.destination, first.bytes) && Clock::now() < first.deadline) {
            return timer_.start(retry_interval);
        }
        complete_request(first.id, first.status);
    }
}

void UdQp::on_readable() {
    std::array<std::byte, datagram_header_size + mtu> bytes;
    iovec entry{&bytes[datagram_header_size], mtu};
    // There is room for the credentials alone, so any descriptors that come with them are dropped.
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(ucred))> control{};
    msghdr message{nullptr, 0, &entry, 1, control.data(), control.size(), 0};
    const ssize_t size = recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC);
    const cmsghdr* header = size >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
    if (header == nullptr || header->cmsg_type != SCM_CREDENTIALS || (message.msg_flags & MSG_TRUNC) != 0) return;

    ucred sender{};
    std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
    if (sender.uid != getuid() && sender.uid != geteuid()) return;
    std::fill_n(bytes.begin(), datagram_header_size, std::byte{});
    deliver({bytes.data(), datagram_header_size + static_cast<size_t>(size)});
}

/// As on a fabric, a datagram that finds no receive is dropped.
void UdQp::deliver(std::span<const std::byte> bytes) {
    const std::scoped_lock held{lock_};
    const ReceiveRing::Entry* receive = next_receive();
    if (receive == nullptr) return;
    const auto length = static_cast<uint32_t>(bytes.size());
    DAT_DTO_COMPLETION_STATUS status = DAT_DTO_ERR_LOCAL_LENGTH;
    if (receive->holds(length)) {
        const Range target{receive->segments(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG, receive_scope(), 0};
        status = scatter(keys_, target, bytes.data(), length) ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION;
    }
    complete_receive(status, length, true);
}

void UdQp::stop_link() {
    watch_.stop();
    timer_.stop();
    for (; !delayed_.empty(); delayed_.pop_front()) complete_request(delayed_.front().id, DAT_DTO_ERR_FLUSHED);
}

}  // namespace dapl::shm
