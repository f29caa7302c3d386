// Tries each line of a dat.conf. Each is tried in a process of its own, since a provider of the old stack
// may crash, hang or print, and as the only line of its file, since another may have the same name.
#pragma once

#include <algorithm>

#include "dat/common/for_datctl.h"
#include "dat/datctl/machine.h"
#include "dat/registry/conf_file.h"

namespace datctl {

struct Adapter {
    dat::ConfEntry line;  ///< It has no library where the name has no line.
    using Library = dat::OpenReport::Library;
    Library library{};
    std::string library_file;  ///< Empty where it does not load.
    bool is_absent{};          ///< The registry would open DAPL_FALLBACK in its place.
    bool opens{};              ///< And makes an EP.
    /// The earlier line that programs get for this name, if this one would open without it. Otherwise 0.
    size_t hidden_by{};
    std::string address;
    std::string cause;   ///< Of a failure, as the libraries put it.
    std::string advice;  ///< Theirs too, for one that is absent.

    // What the line names. The pointers lead into the machine, and may be null.
    enum class Names { port, rdma_interface, interface, nothing } names = Names::nothing;
    std::string first_word;
    std::string renamed_to;  ///< Empty unless the first word is the kernel's name for something that has another now.
    unsigned port_number = 1;
    const Interface* interface {};
    const Port* port{};

    [[nodiscard]] std::string device() const {
        return port != nullptr ? port->device + ':' + std::to_string(port->number) : first_word;
    }
    [[nodiscard]] std::string link() const;
    [[nodiscard]] bool has_provider() const { return library == Library::foreign || library == Library::ours; }
};

inline bool any_opens(const std::vector<Adapter>& adapters) { return std::ranges::any_of(adapters, &Adapter::opens); }

/// Whether both lines answer the same dat_ia_open.
bool are_rivals(const dat::ConfEntry& one, const dat::ConfEntry& other);

/// Only the default lines.
std::vector<Adapter> survey(const std::vector<dat::ConfEntry>& lines, const Machine& machine);

/// The lines of that name. Where the file has none, it gives what a program gets for the name.
std::vector<Adapter> survey(const std::string& name, const dat::ConfFile& file, const Machine& machine);

}  // namespace datctl
