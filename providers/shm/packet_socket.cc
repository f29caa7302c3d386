#include "providers/shm/packet_socket.h"

#include <sys/socket.h>

namespace dapl::shm {
namespace {

struct Control {
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(2 * sizeof(int))> bytes{};
};

}  // namespace

Packet receive_packet(const Descriptor& socket) {
    std::array<uint8_t, sizeof(Hello) + 1> bytes{};
    iovec entry{bytes.data(), bytes.size()};
    Control control;
    msghdr message{nullptr, 0, &entry, 1, control.bytes.data(), control.bytes.size(), 0};
    ssize_t size = recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC);
    // A peer that closes with a doorbell unread causes one such error, ahead of its last packets.
    if (size < 0 && errno == ECONNRESET) size = recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC);

    Packet packet;
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN) packet.kind = Packet::Kind::hangup;
        if (size < 0) return packet;
    }
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_type == SCM_RIGHTS) {
        std::array<int, 2> numbers{-1, -1};
        std::memcpy(numbers.data(), CMSG_DATA(header), std::min(header->cmsg_len - CMSG_LEN(0), sizeof numbers));
        packet.files = {Descriptor{numbers[0]}, Descriptor{numbers[1]}};
    }
    packet.has_lost_files = (message.msg_flags & MSG_CTRUNC) != 0 && !packet.files[1];
    if (size == 1) packet.kind = Packet::Kind::doorbell;
    if (size > 1) {
        const auto hello = Hello::decode({bytes.data(), static_cast<size_t>(size)});
        packet.kind = hello ? Packet::Kind::hello : Packet::Kind::garbage;
        packet.hello = hello.value_or(Hello{});
        uint32_t& version = packet.hello.version;
        std::memcpy(&version, bytes.data(), sizeof version);
        if (version != protocol_version && version >> 8 == protocol_version >> 8)
            packet.kind = Packet::Kind::other_version;
    }
    return packet;
}

int send_hello(const Descriptor& socket, const Hello& hello, std::span<const int> files) {
    iovec entry{const_cast<Hello*>(&hello), sizeof hello};
    Control control;
    msghdr message{nullptr, 0, &entry, 1, nullptr, 0, 0};
    if (!files.empty()) {
        message.msg_control = control.bytes.data();
        message.msg_controllen = CMSG_SPACE(files.size_bytes());
        auto* header = reinterpret_cast<cmsghdr*>(control.bytes.data());
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        header->cmsg_len = CMSG_LEN(files.size_bytes());
        std::memcpy(CMSG_DATA(header), files.data(), files.size_bytes());
    }
    return sendmsg(socket.get(), &message, MSG_NOSIGNAL) < 0 ? errno : 0;
}

Status find_process_of_same_user(const Descriptor& socket, pid_t& process) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return fail_errno(errno, "getsockopt", "an shm connection");
    process = peer.pid;
    if (peer.uid == geteuid()) return Status::ok();
    return fail(error(DAT_PRIVILEGES_VIOLATION),
                "refusing an shm connection with process %d: it belongs to user %u (use ofi between users)", peer.pid,
                peer.uid);
}

}  // namespace dapl::shm
