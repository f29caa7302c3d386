#include "dat/datctl/machine.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <memory>

#include "dat/datctl/failure.h"
#include "dat/datctl/location.h"

namespace datctl {
namespace {

template <class T, class Matches>
const T* find_in(const std::vector<T>& all, Matches matches) {
    const auto found = std::find_if(all.begin(), all.end(), matches);
    return found != all.end() ? &*found : nullptr;
}

std::vector<Interface> list_interfaces() {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) throw Failure{"cannot list this host's interfaces"};
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner{first, &freeifaddrs};

    std::vector<Interface> interfaces;
    for (const int family : {AF_INET, AF_INET6, AF_UNSPEC}) {
        for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
            const bool has_family = each->ifa_addr != nullptr && each->ifa_addr->sa_family == family;
            const std::string address = has_family ? format_address(widen(*each->ifa_addr)) : "";
            if ((family != AF_UNSPEC && !has_family) || address.starts_with("fe80:")) continue;
            if (find_in(interfaces, [&](const Interface& known) { return known.name == each->ifa_name; }) != nullptr)
                continue;
            interfaces.push_back({each->ifa_name, (each->ifa_flags & IFF_UP) != 0, address});
        }
    }
    return interfaces;
}

/// The name itself, unless something has been renamed from it.
std::string present_name(const std::string& name, const dat::KernelNames& kernel_names) {
    const auto found = std::ranges::find(kernel_names, name, &dat::KernelNames::value_type::second);
    return found != kernel_names.end() ? found->first : name;
}

}  // namespace

Machine Machine::inspect() {
    return {list_interfaces(), dat::list_rdma_ports(), dat::kernel_names_of_devices(),
            dat::kernel_names_of_interfaces()};
}

const Interface* Machine::find_interface(const std::string& name_or_address) const {
    const std::string name = present_name(name_or_address, kernel_names_of_interfaces);
    return find_in(interfaces, [&](const Interface& each) { return each.name == name || each.address == name; });
}

const Port* Machine::find_port(const std::string& device, unsigned number) const {
    const std::string name = present_name(device, kernel_names_of_devices);
    return find_in(ports, [&](const Port& each) { return each.device == name && each.number == number; });
}

const Port* Machine::port_under(const std::string& interface) const {
    return find_in(ports, [&](const Port& each) {
        return std::count(each.interfaces.begin(), each.interfaces.end(), interface) > 0;
    });
}

}  // namespace datctl
