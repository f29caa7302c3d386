#include "dat/common/default_interface.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <array>
#include <climits>
#include <cstdio>
#include <memory>
#include <tuple>

namespace dat {
namespace {

/// The route with the lowest metric wins. Empty if there is none.
std::string interface_of_default_route() {
    const auto close_file = [](FILE* file) { std::fclose(file); };
    const std::unique_ptr<FILE, decltype(close_file)> routes{std::fopen("/proc/net/route", "re")};
    std::string best;
    unsigned lowest_metric = UINT_MAX;
    for (std::array<char, 256> line{}; routes && std::fgets(line.data(), line.size(), routes.get()) != nullptr;) {
        std::array<char, IF_NAMESIZE> name{};
        unsigned metric = 0;
        unsigned mask = 0;
        // The columns are the interface, destination, gateway, flags, references, use, metric and mask.
        if (std::sscanf(line.data(), "%15s %*x %*x %*x %*u %*u %u %x", name.data(), &metric, &mask) != 3) continue;
        if (mask != 0 || metric >= lowest_metric) continue;
        best = name.data();
        lowest_metric = metric;
    }
    return best;
}

bool has_usable_address(const ifaddrs& entry) {
    if (entry.ifa_addr == nullptr || (entry.ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) return false;
    if (entry.ifa_addr->sa_family != AF_INET6) return entry.ifa_addr->sa_family == AF_INET;
    return !IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(entry.ifa_addr)->sin6_addr);
}

}  // namespace

std::string default_interface() {
    std::string routed = interface_of_default_route();
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) return routed;
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner{first, &freeifaddrs};

    const auto rank = [&](const ifaddrs& entry) {
        return std::tuple{entry.ifa_name == routed, (entry.ifa_flags & IFF_RUNNING) != 0,
                          entry.ifa_addr->sa_family == AF_INET};
    };
    const ifaddrs* best = nullptr;
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        if (has_usable_address(*each) && (best == nullptr || rank(*each) > rank(*best))) best = each;
    }
    return best != nullptr ? best->ifa_name : "";
}

}  // namespace dat
