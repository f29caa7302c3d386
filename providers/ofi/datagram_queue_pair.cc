#include "providers/ofi/datagram_queue_pair.h"

#include "providers/ofi/hello.h"
#include "providers/ofi/random.h"

namespace dapl::ofi {
namespace {

struct DatagramHeader {
    Hello::Name name = Hello::our_name;
    uint8_t version = protocol_version;
    boost::endian::little_uint32_t qp_num{};
};

/// The kernel lowers it to net.core.rmem_max.
constexpr int receive_buffer_size = 4 << 20;

}  // namespace

transport::Route route_to(const Address& address) {
    transport::Route route{};
    std::ranges::copy(Address{address}.host_bytes(), route.begin());
    return route;
}

Status UdQp::open(const Address& address, const transport::PortRange& ports) {
    address_ = address;
    uint32_t random = 0;
    if (!draw(random)) return fail_errno(errno, "getrandom", "a UD endpoint", DAT_RESOURCE_TEP);
    Descriptor made{socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!made || setsockopt(made.get(), SOL_SOCKET, SO_RCVBUF, &receive_buffer_size, sizeof receive_buffer_size) != 0)
        return fail_errno(errno, "socket", "a UD endpoint", DAT_RESOURCE_TEP);

    for (uint64_t tries = 1;; ++tries) {
        const Address own = address.with_port(ports.count() > 0 ? ports.at(random + tries) : 0);
        if (bind(made.get(), &own.any, own.size()) == 0) break;
        if (errno != EADDRINUSE || ports.count() == 0)
            return fail_errno(errno, "bind", "a UD endpoint", DAT_RESOURCE_TEP);
        if (tries == ports.count())
            return fail(out_of(DAT_RESOURCE_TEP), "all %u UDP ports of DAPL_PORT_RANGE are in use (widen it)",
                        ports.count());
    }
    const uint32_t number = 1U << 31 | random << 16 | Address::of_socket(made.get()).port();
    return start(std::move(made), number);
}

ssize_t UdQp::send(int socket, const Destination& destination, std::span<const std::byte> bytes) {
    Address target = address_.with_port(static_cast<uint16_t>(destination.qp_num));
    std::copy_n(destination.route.begin(), target.host_bytes().size(), target.host_bytes().begin());
    DatagramHeader header{.qp_num = destination.qp_num};
    std::array<iovec, 2> buffers{{{&header, sizeof header}, {const_cast<std::byte*>(bytes.data()), bytes.size()}}};
    const msghdr message{&target, target.size(), buffers.data(), buffers.size(), nullptr, 0, 0};
    return sendmsg(socket, &message, 0);
}

std::optional<size_t> UdQp::receive(int socket, std::span<std::byte> bytes) {
    DatagramHeader header;
    std::array<iovec, 2> buffers{{{&header, sizeof header}, {bytes.data(), bytes.size()}}};
    msghdr message{nullptr, 0, buffers.data(), buffers.size(), nullptr, 0, 0};
    const ssize_t size = recvmsg(socket, &message, 0);
    const DatagramHeader expected{.qp_num = number()};
    if (size < static_cast<ssize_t>(sizeof header) || (message.msg_flags & MSG_TRUNC) != 0 ||
        std::memcmp(&header, &expected, sizeof header) != 0)
        return std::nullopt;
    return size - sizeof header;
}

}  // namespace dapl::ofi
