// An IA address.
#pragma once

#include <netinet/in.h>

#include <array>
#include <span>
#include <string>

#include "dapl/support/status.h"

namespace dapl {

using AddressName = std::array<char, 64>;

/// IPv4, IPv6, or a provider's own 28 bytes under the family AF_INET6.
union Address {
    sockaddr_in6 v6{};
    sockaddr_in v4;
    sockaddr any;

    /// Reads only as many bytes as the family has.
    static Address from(const sockaddr& source);
    /// The two ends of a socket. The family is AF_UNSPEC where there is none.
    static Address of_socket(int socket);
    static Address of_peer(int socket);

    [[nodiscard]] int family() const { return any.sa_family; }
    [[nodiscard]] bool is_ip() const { return family() == AF_INET || family() == AF_INET6; }
    Status check_ip() const;
    [[nodiscard]] socklen_t size() const { return family() == AF_INET6 ? sizeof v6 : sizeof v4; }
    [[nodiscard]] uint16_t port() const { return ntohs(v4.sin_port); }
    [[nodiscard]] Address with_port(uint16_t port) const;
    /// The IPv4 or IPv6 address itself.
    std::span<uint8_t> host_bytes() {
        if (family() == AF_INET6) return v6.sin6_addr.s6_addr;
        return {reinterpret_cast<uint8_t*>(&v4.sin_addr), sizeof v4.sin_addr};
    }
    [[nodiscard]] bool is_same_host(const Address& other) const;
    [[nodiscard]] bool is_loopback() const;
    /// It allocates nothing.
    [[nodiscard]] AddressName name() const;
    [[nodiscard]] std::string text() const { return name().data(); }
};

}  // namespace dapl
