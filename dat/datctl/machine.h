// What this machine has, from sysfs and its interfaces.
#pragma once

#include <string>
#include <vector>

#include "dat/common/kernel_names.h"
#include "dat/common/rdma_ports.h"

namespace datctl {

struct Interface {
    std::string name;
    bool is_up{};
    std::string address;  ///< Empty where it has none that can be used.
};

using Port = dat::RdmaPort;

struct Machine {
    static Machine inspect();

    // Each gives null where there is none. The first two also take the name that the kernel gave.
    [[nodiscard]] const Interface* find_interface(const std::string& name_or_address) const;
    [[nodiscard]] const Port* find_port(const std::string& device, unsigned number) const;
    [[nodiscard]] const Port* port_under(const std::string& interface) const;

    std::vector<Interface> interfaces;
    std::vector<Port> ports;  ///< The best fabric first.
    dat::KernelNames kernel_names_of_devices;
    dat::KernelNames kernel_names_of_interfaces;
};

}  // namespace datctl
