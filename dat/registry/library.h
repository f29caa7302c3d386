// A loaded provider library. It is used under the registry's lock.
#pragma once

#include <dat2/dat_registry.h>

#include <memory>
#include <string>

namespace dat {

class Library {
public:
    /// On failure the result is false, and `cause` says why.
    static Library load(const std::string& name, std::string& cause);
    /// The same for a u1.2 line.
    static Library load_for_version1(const std::string& name, std::string& cause);

    explicit operator bool() const { return handle_ != nullptr; }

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
