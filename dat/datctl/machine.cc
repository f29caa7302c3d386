#include "dat/datctl/machine.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>

#include "dat/datctl/files.h"
#include "dat/datctl/session.h"

namespace datctl {
namespace {

using std::filesystem::path;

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

Port read_port(const path& classes, const path& device, const path& folder) {
    const std::string state = first_line(folder / "state");  // Like "4: ACTIVE".
    Port port{device.filename(),
              static_cast<unsigned>(std::atoi(folder.filename().c_str())),
              "RoCE",
              state.substr(state.find(' ') + 1),
              std::atof(first_line(folder / "rate").c_str()),
              {},
              {}};
    if (first_line(folder / "link_layer") == "InfiniBand") port.link = "InfiniBand";
    if (first_line(device / "node_type").ends_with("RNIC")) port.link = "iWARP";
    for (const path& each : entries_of(classes / "infiniband_verbs")) {
        if (first_line(each / "ibdev") == port.device) port.device_file = "/dev/infiniband" / each.filename();
    }

    const auto add = [&](const std::string& name) {
        if (!name.empty() && std::count(port.interfaces.begin(), port.interfaces.end(), name) == 0)
            port.interfaces.push_back(name);
    };
    for (const path& each : entries_of(folder / "gid_attrs/ndevs")) add(first_line(each));
    for (const path& each : entries_of(device / "device/net")) {
        if (first_line(each / "dev_port") == std::to_string(port.number - 1)) add(each.filename());
    }
    return port;
}

}  // namespace

Machine Machine::inspect() {
    Machine machine{list_interfaces(), {}};
    const char* root = secure_getenv("SYSFS_PATH");
    const path classes = path{root != nullptr ? root : "/sys"} / "class";
    for (const path& device : entries_of(classes / "infiniband")) {
        for (const path& folder : entries_of(device / "ports"))
            machine.ports.push_back(read_port(classes, device, folder));
    }
    const auto rank = [](const Port& port) { return std::pair{port.gigabits, port.link == "InfiniBand"}; };
    std::stable_sort(machine.ports.begin(), machine.ports.end(),
                     [&](const Port& one, const Port& other) { return rank(one) > rank(other); });
    return machine;
}

const Interface* Machine::find_interface(const std::string& name_or_address) const {
    return find_in(interfaces, [&](const Interface& each) {
        return each.name == name_or_address || each.address == name_or_address;
    });
}

const Port* Machine::find_port(const std::string& device, unsigned number) const {
    return find_in(ports, [&](const Port& each) { return each.device == device && each.number == number; });
}

const Port* Machine::port_under(const std::string& interface) const {
    return find_in(ports, [&](const Port& each) {
        return std::count(each.interfaces.begin(), each.interfaces.end(), interface) > 0;
    });
}

}  // namespace datctl
