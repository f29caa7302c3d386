// A UD QP on a Unix socket, which is named after its number.
#pragma once

#include "providers/shm/local.h"
#include "providers/software/datagram_queue_pair.h"

namespace dapl::shm {

class UdQp final : public DatagramQp<Accessor> {
public:
    UdQp(Local& local, const transport::QpAttr& attr) : DatagramQp{local.host, attr, local.keys}, names_{local.names} {}
    Status open();

private:
    ssize_t send(int socket, const Destination& destination, std::span<const std::byte> bytes) override;
    std::optional<size_t> receive(int socket, std::span<std::byte> bytes) override;

    const SocketNames& names_;
};

}  // namespace dapl::shm
