#include "dapl/support/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>

namespace dapl {
namespace {

bool is_this_hosts_name(const std::string& name) {
    std::array<char, 256> own{};
    if (gethostname(own.data(), own.size() - 1) != 0) return false;
    // A host's other interfaces customarily have names like node7-ib0.
    const std::string_view host{own.data(), std::strcspn(own.data(), ".")};
    return name == "localhost" || (!host.empty() && name.starts_with(host));
}

bool resolve(const std::string& name, Address& address) {
    addrinfo hints{};
    hints.ai_flags = is_this_hosts_name(name) ? 0 : AI_NUMERICHOST;
    addrinfo* first = nullptr;
    if (getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) return false;
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> results{first, &freeaddrinfo};

    address = Address::from(*first->ai_addr);
    for (const addrinfo* each = first; each != nullptr && address.family() != AF_INET; each = each->ai_next) {
        if (each->ai_family == AF_INET) address = Address::from(*each->ai_addr);
    }
    return true;
}

int preference(const Address& address) {
    if (address.family() == AF_INET) return 2;
    return address.family() == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr) ? 1 : 0;
}

int prefix_length(const sockaddr& netmask) {
    const Address mask = Address::from(netmask);
    if (mask.family() == AF_INET) return std::popcount(mask.v4.sin_addr.s_addr);
    int length = 0;
    for (const uint8_t byte : mask.v6.sin6_addr.s6_addr) length += std::popcount(byte);
    return length;
}

}  // namespace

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

Status list_interfaces(std::vector<InterfaceAddress>& interfaces) {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) return fail_errno(errno, "getifaddrs", "this host");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner{first, &freeifaddrs};

    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        const sockaddr* address = each->ifa_addr;
        const bool is_ip = address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
        interfaces.push_back({each->ifa_name, (each->ifa_flags & IFF_UP) != 0,
                              is_ip ? Address::from(*address) : Address{},
                              is_ip && each->ifa_netmask != nullptr ? prefix_length(*each->ifa_netmask) : 0});
    }
    return Status::ok();
}

Status find_local_address(const std::string& name, Address& address) {
    std::vector<InterfaceAddress> interfaces;
    DAPL_TRY(list_interfaces(interfaces));

    const InterfaceAddress* best = nullptr;
    for (const auto& each : interfaces) {
        if (each.name != name) continue;
        if (best == nullptr || preference(each.address) > preference(best->address)) best = &each;
    }
    if (best == nullptr) {
        if (resolve(name, address)) return Status::ok();
        return fail(error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE),
                    "this host has no network interface \"%s\" (see ip link)", name.c_str());
    }
    if (!best->is_up) {
        return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE),
                    "interface %s is down (ip link set %s up)", name.c_str(), name.c_str());
    }
    if (preference(best->address) == 0) {
        return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                    "interface %s has no IP address (see ip address)", name.c_str());
    }
    address = best->address;
    return Status::ok();
}

}  // namespace dapl
