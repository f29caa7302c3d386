#include "dapl/support/interfaces.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <memory>
#include <span>

#include "dat/common/default_interface.h"
#include "dat/common/kernel_names.h"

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

constexpr DAT_RETURN absent = error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE);

/// Like 10.1.0.0/16, or fd00::/64.
class Subnet {
public:
    Status parse(const std::string& text) {
        const size_t slash = text.find('/');
        const std::string start = text.substr(0, slash);
        start_.any.sa_family = start.find(':') != std::string::npos ? AF_INET6 : AF_INET;
        const char* const end = text.data() + text.size();
        const auto length = std::from_chars(&text[slash + 1], end, length_);
        if (inet_pton(start_.family(), start.c_str(), start_.host_bytes().data()) == 1 && length.ec == std::errc{} &&
            length.ptr == end && length_ <= 8 * start_.host_bytes().size())
            return Status::ok();
        return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED),
                    "\"%s\" is not a subnet: expected one like 10.1.0.0/16", text.c_str());
    }

    [[nodiscard]] bool contains(Address address) const {
        if (address.family() != start_.family()) return false;
        Address start = start_;
        for (size_t bit = 0; bit < length_; ++bit) {
            if (((address.host_bytes()[bit / 8] ^ start.host_bytes()[bit / 8]) & 0x80 >> bit % 8) != 0) return false;
        }
        return true;
    }

private:
    Address start_;
    size_t length_{};
};

/// The first of the best among those that match, or null.
template <class Matches>
const InterfaceAddress* best_of(const std::vector<InterfaceAddress>& interfaces, Matches matches) {
    const auto rank = [](const InterfaceAddress& each) { return std::pair{each.is_up, preference(each.address)}; };
    const InterfaceAddress* best = nullptr;
    for (const InterfaceAddress& each : interfaces) {
        if (matches(each) && (best == nullptr || rank(each) > rank(*best))) best = &each;
    }
    return best;
}

Status take_address(const InterfaceAddress& interface, Address& address) {
    const char* name = interface.name.c_str();
    if (!interface.is_up) {
        return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE),
                    "interface %s is down (ip link set %s up)", name, name);
    }
    if (preference(interface.address) == 0) {
        return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                    "interface %s has no IP address (see ip address)", name);
    }
    address = interface.address;
    return Status::ok();
}

}  // namespace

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
    const auto named = [&](const std::string& wanted) {
        return best_of(interfaces, [&](const InterfaceAddress& each) { return each.name == wanted; });
    };
    const auto matching = [&](const dat::KernelNames& kernel_names) {
        return best_of(interfaces,
                       [&](const InterfaceAddress& each) { return dat::stands_for(name, each.name, kernel_names); });
    };

    const InterfaceAddress* best = named(name);
    if (best == nullptr && name == "default") {
        const std::string chosen = dat::default_interface();
        best = named(chosen.empty() ? "lo" : chosen);
    } else if (best == nullptr && name.find('/') != std::string::npos) {
        Subnet subnet;
        DAPL_TRY(subnet.parse(name));
        best = best_of(interfaces, [&](const InterfaceAddress& each) { return subnet.contains(each.address); });
        if (best == nullptr) return fail(absent, "this host has no address in %s (see ip address)", name.c_str());
    } else if (best == nullptr) {
        best = matching({});
        if (best == nullptr && (best = matching(dat::kernel_names_of_interfaces())) != nullptr)
            log(Level::info, "%s is the kernel's name for the interface %s", name.c_str(), best->name.c_str());
    }
    if (best != nullptr) return take_address(*best, address);
    if (resolve(name, address)) return Status::ok();
    return fail(absent, "this host has no network interface \"%s\" (see ip link)", name.c_str());
}

}  // namespace dapl
