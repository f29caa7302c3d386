#include "dat/common/boundary.h"
#include "providers/shm/queue_pair.h"

namespace dapl::shm {
namespace {

using namespace std::chrono_literals;
using transport::datagram_header_size;

/// A socket holds only a few datagrams. One that finds it full waits this long before it is dropped.
constexpr auto patience = 500ms;
constexpr auto retry_interval = 1ms;

constexpr const char* socket_kind = "datagram";

}  // namespace

UdQp::UdQp(Local& local, const transport::QpAttr& setup)
    : Qp{local.host, setup},
      local_{local},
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
        const SocketName name{socket_kind, this->number()};
        if (bind(socket_.get(), &name.address(), name.size()) == 0) return watch_.start(socket_.get());
        if (errno != EADDRINUSE) return fail_errno(errno, "bind", "shm", DAT_RESOURCE_TEP);
    }
}

Status UdQp::post(const transport::Request& request) {
    std::array<std::byte, mtu> storage;
    std::span<const std::byte> bytes{storage.data(), request.length};
    DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS;
    {
        const std::scoped_lock lock{local_.keys.lock()};
        Pieces buffers;
        if (buffers.resolve(local_.keys.keys(), request.segments, DAT_MEM_PRIV_LOCAL_READ_FLAG, scope(), 0,
                            request.length)) {
            buffers.gather(storage.data());
        } else {
            status = DAT_DTO_ERR_LOCAL_PROTECTION;
            bytes = {};
        }
    }

    if (delayed_.empty() && (status != DAT_DTO_SUCCESS || send(request.rkey, bytes))) {
        local_.host.complete({request.id, status});
    } else {
        delayed_.push_back({request.id, status, request.rkey, {bytes.begin(), bytes.end()}, Clock::now() + patience});
        if (!timer_.is_running()) timer_.start(retry_interval);
    }
    return Status::ok();
}

bool UdQp::send(uint32_t destination, std::span<const std::byte> bytes) {
    const dat::NoCancellation no_cancellation;
    const SocketName name{socket_kind, destination};
    return sendto(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL, &name.address(), name.size()) >= 0 ||
           errno != EAGAIN;
}

void UdQp::send_delayed() {
    for (; !delayed_.empty(); delayed_.pop_front()) {
        const Delayed& first = delayed_.front();
        if (first.status == DAT_DTO_SUCCESS && !send(first.destination, first.bytes) && Clock::now() < first.deadline) {
            return timer_.start(retry_interval);
        }
        local_.host.complete({first.id, first.status});
    }
}

void UdQp::on_readable() {
    std::array<std::byte, datagram_header_size + mtu> bytes;
    iovec piece{&bytes[datagram_header_size], mtu};
    // There is room for the credentials alone, so any descriptors that come with them are dropped.
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(ucred))> control{};
    msghdr message{nullptr, 0, &piece, 1, control.data(), control.size(), 0};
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
    Receive receive;
    if (!receives().take(receive)) return;
    transport::Completion completion{receive.id, DAT_DTO_ERR_LOCAL_LENGTH, number(),
                                     static_cast<uint32_t>(bytes.size())};
    completion.solicited = true;
    if (bytes.size() <= receive.capacity) {
        const std::scoped_lock lock{local_.keys.lock()};
        Pieces buffers;
        const bool is_allowed = buffers.resolve(local_.keys.keys(), receive.segments(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
                                                receives().scope(), 0, completion.length);
        if (is_allowed) buffers.scatter(bytes.data());
        completion.status = is_allowed ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION;
    }
    local_.host.complete(completion);
}

void UdQp::stop() {
    watch_.stop();
    timer_.stop();
    delayed_.clear();
}

}  // namespace dapl::shm
