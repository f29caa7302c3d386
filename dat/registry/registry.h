// Owns the parsed dat.conf and the providers that are loaded or have registered themselves.
// Any thread may call it.
#pragma once

#include <dat2/dat_registry.h>

#include <array>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "dat/registry/conf_file.h"
#include "dat/registry/library.h"

namespace dat {

struct Registration {
    DAT_PROVIDER_INFO info{};
    const DAT_PROVIDER* table{};
    size_t opens{};
    Library library;  ///< Empty where the provider registered itself.
    bool came_through_version1{};
};

class Registry {
public:
    /// Never destroyed: consumers close adapters in their own exit handlers.
    static Registry& instance();

    DAT_RETURN add(const DAT_PROVIDER& table, const DAT_PROVIDER_INFO& info, bool came_through_version1);
    DAT_RETURN remove(const DAT_PROVIDER_INFO& info);

    /// The default lines in file order, then the self-registered providers. A DAT 2.0 program gets those of every
    /// version, as from the reference. A 1.2 program gets those that it can open, all as 1.2.
    std::vector<DAT_PROVIDER_INFO> list(unsigned major_version);

    /// Loads the provider if need be, and counts one open on it.
    DAT_RETURN acquire(const DAT_PROVIDER_INFO& wanted, Registration*& registration, Attempt& attempt);
    /// Unloads it with its last open.
    void release(Registration& registration);

    /// The line that answers, or else one that has only the name.
    ConfEntry line_for(const DAT_PROVIDER_INFO& wanted);
    /// Warns once if a program that tries the adapters in turn has come to one that needs no card, and a card is there.
    void report_open(const DAT_PROVIDER_INFO& opened);
    void report_failed_open(const DAT_PROVIDER_INFO& wanted, const std::string& cause, bool is_absent);
    /// Only the first is a warning.
    void report_fallback(const char* name, const char* fallback, const char* cause);

    /// Frees the parsed files. They are read again on demand.
    void drop_conf();

private:
    const ConfFile& conf(unsigned major_version);
    const ConfFile& conf_with(const DAT_PROVIDER_INFO& wanted);
    Registration* find(const DAT_PROVIDER_INFO& info);
    Registration* load(const ConfEntry& entry, unsigned major_version, Attempt& attempt);

    // Recursive because a provider calls add() and remove() from its init and fini.
    std::recursive_mutex mutex_;
    std::array<std::optional<ConfFile>, 2> confs_;  ///< Of DAT 2.0, and of 1.2.
    std::list<Registration> registrations_;
    bool was_listed_{};
    bool has_fallen_back_{};
    bool has_failed_an_open_{};
    bool may_overlook_a_card_ = true;  ///< Until one has been opened, or the user has been told.
};

}  // namespace dat
