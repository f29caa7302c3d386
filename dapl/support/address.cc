#include "dapl/support/address.h"

#include <arpa/inet.h>

#include <cstring>

namespace dapl {

Address Address::from(const sockaddr& source) {
    Address address;
    address.any.sa_family = source.sa_family;
    std::memcpy(&address.v6, &source, address.size());
    return address;
}

Address Address::of_socket(int socket) {
    Address address;
    socklen_t size = sizeof address;
    getsockname(socket, &address.any, &size);
    return address;
}

Address Address::of_peer(int socket) {
    Address address;
    socklen_t size = sizeof address;
    getpeername(socket, &address.any, &size);
    return address;
}

Status Address::check_ip() const {
    if (is_ip()) return Status::ok();
    return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                "the address has family %d, which is neither IPv4 nor IPv6 (has the program filled it in?)", family());
}

Address Address::with_port(uint16_t port) const {
    Address address = *this;
    address.v4.sin_port = htons(port);
    return address;
}

bool Address::is_same_host(const Address& other) const {
    if (family() != other.family()) return false;
    if (family() == AF_INET) return v4.sin_addr.s_addr == other.v4.sin_addr.s_addr;
    return family() == AF_INET6 && IN6_ARE_ADDR_EQUAL(&v6.sin6_addr, &other.v6.sin6_addr);
}

bool Address::is_loopback() const {
    if (family() == AF_INET) return ntohl(v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return family() == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr);
}

AddressName Address::name() const {
    AddressName buffer{"no address"};
    const void* bytes = family() == AF_INET ? static_cast<const void*>(&v4.sin_addr) : &v6.sin6_addr;
    inet_ntop(family(), bytes, buffer.data(), buffer.size());
    return buffer;
}

}  // namespace dapl
