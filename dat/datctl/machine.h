// What this machine has, from sysfs and its interfaces. As with libibverbs, SYSFS_PATH can stand for /sys.
#pragma once

#include <string>
#include <vector>

namespace datctl {

struct Interface {
    std::string name;
    bool is_up{};
    std::string address;  ///< Empty where it has none that can be used.
};

struct Port {
    std::string device;
    unsigned number{};
    std::string link;   ///< InfiniBand, RoCE or iWARP.
    std::string state;  ///< Like ACTIVE.
    double gigabits{};
    std::string device_file;
    std::vector<std::string> interfaces;

    [[nodiscard]] bool is_active() const { return state == "ACTIVE"; }
};

struct Machine {
    static Machine inspect();

    // Each gives null where there is none.
    [[nodiscard]] const Interface* find_interface(const std::string& name_or_address) const;
    [[nodiscard]] const Port* find_port(const std::string& device, unsigned number) const;
    [[nodiscard]] const Port* port_under(const std::string& interface) const;

    std::vector<Interface> interfaces;
    std::vector<Port> ports;  ///< The best fabric first.
};

}  // namespace datctl
