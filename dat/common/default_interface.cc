#include "dat/common/default_interface.h"

#include <fnmatch.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <memory>
#include <tuple>

namespace dat {
namespace {

struct Route {
    std::array<char, IF_NAMESIZE> interface {};
    unsigned metric{};
    unsigned mask{};  ///< 0 for a default route.
};

/// The columns are the interface, destination, gateway, flags, references, use, metric and mask.
bool parse_ipv4_route(const char* line, Route& route) {
    return std::sscanf(line, "%15s %*x %*x %*x %*u %*u %u %x", route.interface.data(), &route.metric, &route.mask) == 3;
}

/// The columns are the destination and its length, the source and its length, the gateway, metric, references, use,
/// flags and interface. Routes that refuse everything are on loopback.
bool parse_ipv6_route(const char* line, Route& route) {
    return std::sscanf(line, "%*s %x %*s %*s %*s %x %*s %*s %*s %15s", &route.mask, &route.metric,
                       route.interface.data()) == 3 &&
           std::strcmp(route.interface.data(), "lo") != 0;
}

/// The route with the lowest metric wins. Empty if there is none.
std::string interface_of_default_route(const char* table, bool (*parse)(const char*, Route&)) {
    const auto close_file = [](FILE* file) { std::fclose(file); };
    const std::unique_ptr<FILE, decltype(close_file)> routes{std::fopen(table, "re")};
    Route best{.metric = UINT_MAX};
    for (std::array<char, 256> line{}; routes && std::fgets(line.data(), line.size(), routes.get()) != nullptr;) {
        if (Route route; parse(line.data(), route) && route.mask == 0 && route.metric < best.metric) best = route;
    }
    return best.interface.data();
}

/// These lead to the host's own containers and virtual machines, and most have the same address on every host.
bool is_for_guests(const char* name) {
    constexpr std::array patterns{"docker*",   "br-????????????", "podman*",   "cni*",     "virbr*",
                                  "lx[cd]br*", "incusbr*",        "mpqemubr*", "vboxnet*", "vmnet*",
                                  "flannel*",  "cilium_*",        "kube-*",    "weave",    "nodelocaldns"};
    return std::ranges::any_of(patterns, [&](const char* pattern) { return fnmatch(pattern, name, 0) == 0; });
}

bool is_bridge(const char* name) {
    ethtool_drvinfo about{};
    about.cmd = ETHTOOL_GDRVINFO;
    ifreq request{};
    std::strncpy(request.ifr_name, name, sizeof request.ifr_name - 1);
    request.ifr_data = reinterpret_cast<char*>(&about);
    const int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool is_so = ioctl(any, SIOCETHTOOL, &request) == 0 && std::strcmp(about.driver, "bridge") == 0;
    close(any);
    return is_so;
}

bool has_usable_address(const ifaddrs& entry) {
    if (entry.ifa_addr == nullptr || (entry.ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) return false;
    if (entry.ifa_addr->sa_family != AF_INET6) return entry.ifa_addr->sa_family == AF_INET;
    return !IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(entry.ifa_addr)->sin6_addr);
}

}  // namespace

std::string default_interface() {
    std::string routed = interface_of_default_route("/proc/net/route", parse_ipv4_route);
    const std::string routed6 = interface_of_default_route("/proc/net/ipv6_route", parse_ipv6_route);
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) return routed;
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner{first, &freeifaddrs};

    const auto rank = [&](const ifaddrs& entry) {
        return std::tuple{entry.ifa_name == routed, entry.ifa_name == routed6, (entry.ifa_flags & IFF_RUNNING) != 0,
                          !is_bridge(entry.ifa_name), entry.ifa_addr->sa_family == AF_INET};
    };
    const ifaddrs* best = nullptr;
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        const bool is_routed = each->ifa_name == routed || each->ifa_name == routed6;
        if (!has_usable_address(*each) || (is_for_guests(each->ifa_name) && !is_routed)) continue;
        if (best == nullptr || rank(*each) > rank(*best)) best = each;
    }
    return best != nullptr ? best->ifa_name : "";
}

}  // namespace dat
