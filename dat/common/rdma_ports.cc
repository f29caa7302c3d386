#include "dat/common/rdma_ports.h"

#include <algorithm>
#include <cstdlib>

#include "dat/common/sysfs.h"

namespace dat {
namespace {

const char* link_of(const std::string& node_type, const std::string& link_layer) {
    if (node_type.ends_with("RNIC")) return "iWARP";
    if (link_layer == "InfiniBand") return "InfiniBand";
    return link_layer == "Ethernet" && node_type.find("usNIC") == std::string::npos ? "RoCE" : "other";
}

RdmaPort read_port(const std::string& device, const std::string& number) {
    const std::string device_folder = sysfs_class("infiniband/" + device);
    const std::string folder = device_folder + "/ports/" + number;
    const std::string state = first_line(folder + "/state");  // Like "4: ACTIVE".
    RdmaPort port{.device = device,
                  .number = static_cast<unsigned>(std::atoi(number.c_str())),
                  .link = link_of(first_line(device_folder + "/node_type"), first_line(folder + "/link_layer")),
                  .state = state.substr(state.find(' ') + 1),
                  .gigabits = std::atof(first_line(folder + "/rate").c_str()),
                  .device_file = {},
                  .interfaces = {}};
    for (const std::string& file : names_in(sysfs_class("infiniband_verbs"))) {
        if (first_line(sysfs_class("infiniband_verbs/" + file + "/ibdev")) == device)
            port.device_file = "/dev/infiniband/" + file;
    }

    const auto add = [&](const std::string& name) {
        if (!name.empty() && std::ranges::count(port.interfaces, name) == 0) port.interfaces.push_back(name);
    };
    const std::string of_gids = folder + "/gid_attrs/ndevs/";
    for (const std::string& index : names_in(of_gids)) add(first_line(of_gids + index));
    const std::string of_card = device_folder + "/device/net/";
    for (const std::string& name : names_in(of_card)) {
        if (first_line(of_card + name + "/dev_port") == std::to_string(port.number - 1)) add(name);
    }
    return port;
}

}  // namespace

std::vector<RdmaPort> list_rdma_ports() {
    std::vector<RdmaPort> ports;
    for (const std::string& device : names_in(sysfs_class("infiniband"))) {
        for (const std::string& number : names_in(sysfs_class("infiniband/" + device + "/ports")))
            ports.push_back(read_port(device, number));
    }
    const auto rank = [](const RdmaPort& port) { return std::pair{port.gigabits, port.link == "InfiniBand"}; };
    std::ranges::stable_sort(ports, std::ranges::greater{}, rank);
    return ports;
}

std::vector<std::string> list_fabrics() {
    const auto has_driver = [](const char* driver) {
        return std::ranges::any_of(names_in(sysfs_class("infiniband")), [&](const std::string& device) {
            return link_target(sysfs_class("infiniband/" + device + "/device/driver")) == driver;
        });
    };
    std::vector<std::string> fabrics;
    if (!names_in(sysfs_class("cxi")).empty()) fabrics.emplace_back("cxi");
    if (has_driver("efa")) fabrics.emplace_back("efa");
    if (has_driver("hfi1")) fabrics.emplace_back("opx");
    return fabrics;
}

}  // namespace dat
