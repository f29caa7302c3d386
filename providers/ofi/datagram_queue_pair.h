// A UD QP on a UDP socket. The low half of its number is the socket's port, and the rest is random. A datagram begins
// with the number that it is for, so one that was meant for an earlier owner of the port is dropped.
#pragma once

#include "providers/common/port_range.h"
#include "providers/ofi/key_table.h"
#include "providers/software/datagram_queue_pair.h"

namespace dapl::ofi {

/// The route to a peer's UD QPs is its IP address.
transport::Route route_to(const Address& address);

class UdQp final : public DatagramQp<Accessor> {
public:
    using DatagramQp::DatagramQp;
    Status open(const Address& address, const transport::PortRange& ports);

private:
    ssize_t send(int socket, const Destination& destination, std::span<const std::byte> bytes) override;
    std::optional<size_t> receive(int socket, std::span<std::byte> bytes) override;

    Address address_;
};

}  // namespace dapl::ofi
