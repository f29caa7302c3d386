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

    /// While `cause` is not null, an open in this thread writes there why it has failed, if the provider is ours.
    void explain_opens_to(Sentences* cause) const;

private:
    struct Unload {
        void operator()(void* handle) const;
    };

    template <class Function>
    Function find(const char* name) const;

    std::unique_ptr<void, Unload> handle_;
};

}  // namespace dat
