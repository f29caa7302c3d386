// The ports of this host's RDMA devices, as sysfs shows them. Any thread may call it.
#pragma once

#include <string>
#include <vector>

namespace dat {

struct RdmaPort {
    std::string device;
    unsigned number{};
    std::string link;   ///< InfiniBand, RoCE, iWARP or other.
    std::string state;  ///< Like ACTIVE.
    double gigabits{};
    std::string device_file;
    std::vector<std::string> interfaces;

    [[nodiscard]] bool is_active() const { return state == "ACTIVE"; }
    /// EFA and usNIC have none, and so no verbs adapter works on them.
    [[nodiscard]] bool has_rc_qps() const { return link != "other"; }
};

/// The best fabric first.
std::vector<RdmaPort> list_rdma_ports();
/// libfabric's providers for those of this host's networks that have no RC queue pairs, or poor ones.
std::vector<std::string> list_fabrics();

}  // namespace dat
