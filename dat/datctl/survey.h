// Tries each line of a dat.conf. Each is tried in a process of its own, since a provider of the old stack
// may crash, hang or print.
#pragma once

#include "dat/datctl/machine.h"
#include "dat/registry/conf_file.h"

namespace datctl {

struct Adapter {
    dat::ConfEntry line;
    std::string library_file;  ///< Empty where it does not load.
    bool is_our_library{};
    bool opens{};
    std::string address;
    std::string cause;  ///< Of a failure, as the libraries put it.

    // What the line names. The pointers lead into the machine, and may be null.
    enum class Names { port, rdma_interface, interface, nothing } names = Names::nothing;
    std::string first_word;
    unsigned port_number = 1;
    const Interface* interface {};
    const Port* port{};

    [[nodiscard]] std::string device() const {
        return port != nullptr ? port->device + ':' + std::to_string(port->number) : first_word;
    }
    [[nodiscard]] std::string link() const;
};

/// Only the default lines. `file` must be the one that the registry reads.
std::vector<Adapter> survey(const dat::ConfFile& file, const Machine& machine);

/// The file of the registry that this program runs on, and whether that is dapl-ng's.
std::pair<std::string, bool> registry_in_use();

}  // namespace datctl
