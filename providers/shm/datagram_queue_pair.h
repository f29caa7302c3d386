// A UD QP on a Unix socket, which is named after its number.
#pragma once

#include "providers/shm/local.h"
#include "providers/software/datagram_queue_pair.h"

namespace dapl::shm {

class UdQp final : public DatagramQp<Accessor> {
public:
    UdQp(Local& local, const transport::QpAttr& attr) : DatagramQp{local.host, attr, local.keys}, names_{local.names} {}

    Status open() {
        Descriptor made{socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
        const int on = 1;
        if (!made || setsockopt(made.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0)
            return fail_errno(errno, "socket", "shm", DAT_RESOURCE_TEP);

        for (auto count = static_cast<uint32_t>(Clock::now().time_since_epoch().count());; ++count) {
            const uint32_t number = count | 1U << 31;
            const SocketName name = names_.of_datagram_qp(number);
            if (bind(made.get(), &name.address(), name.size) == 0) return start(std::move(made), number);
            if (errno != EADDRINUSE) return fail_errno(errno, "bind", "shm", DAT_RESOURCE_TEP);
        }
    }

private:
    ssize_t send(int socket, const Destination& destination, std::span<const std::byte> bytes) override {
        const SocketName name = names_.of_datagram_qp(destination.qp_num);
        return sendto(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL, &name.address(), name.size);
    }

    std::optional<size_t> receive(int socket, std::span<std::byte> bytes) override {
        iovec entry{bytes.data(), bytes.size()};
        // There is room for the credentials alone, so any descriptors that come with them are dropped.
        alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(ucred))> control{};
        msghdr message{nullptr, 0, &entry, 1, control.data(), control.size(), 0};
        const ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
        const cmsghdr* header = size >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
        if (header == nullptr || header->cmsg_type != SCM_CREDENTIALS || (message.msg_flags & MSG_TRUNC) != 0)
            return std::nullopt;

        ucred sender{};
        std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
        if (sender.uid != getuid() && sender.uid != geteuid()) return std::nullopt;
        return size;
    }

    const SocketNames& names_;
};

}  // namespace dapl::shm
