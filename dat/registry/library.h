// A loaded provider library. It is used under the registry's lock.
#pragma once

#include <dat2/dat_registry.h>

#include <memory>
#include <string>

#include "dat/common/for_datctl.h"

namespace dat {

/// What the registry learns as it tries to open an adapter.
struct Attempt {
    std::string cause;  ///< Of a failure.
    OpenReport::Library library{};
    std::string library_file;
};

class Library {
public:
    /// On failure the result is false, and `attempt` says why.
    static Library load(const std::string& name, Attempt& attempt);
    /// The same for a u1.2 line.
    static Library load_for_version1(const std::string& name, Attempt& attempt);

    explicit operator bool() const { return handle_ != nullptr; }

    /// Notes which file it is, and whose.
    void describe(Attempt& attempt) const;
    void initialise(const DAT_PROVIDER_INFO& info, const std::string& parameters) const;
    void finalise(const DAT_PROVIDER_INFO& info) const;

    /// Why this thread's last open failed, where the provider can say. Otherwise null.
    [[nodiscard]] const char* open_failure() const;

private:
    struct Unload {
        void operator()(void* handle) const;
    };

    template <class Function>
    Function find(const char* name) const;

    std::unique_ptr<void, Unload> handle_;
};

}  // namespace dat
