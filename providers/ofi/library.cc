#include "providers/ofi/library.h"

#include <dlfcn.h>

#include <array>
#include <csignal>
#include <cstdio>

namespace dapl::ofi {
namespace {

/// The libraries that libfabric loads set signal handlers of their own, so the program's are put back.
void* open_keeping_handlers(const char* name) {
    constexpr std::array numbers{SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
    std::array<struct sigaction, NSIG> handlers{};
    for (const int number : numbers) sigaction(number, nullptr, &handlers[number]);
    void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    for (const int number : numbers) sigaction(number, &handlers[number], nullptr);
    return handle;
}

struct Loaded {
    Loaded() {
        void* handle = open_keeping_handlers("libfabric.so.1");
        // The versions fix the layout of fi_info, of which a later libfabric has more than one.
        const auto find = [&]<class Function>(Function*& function, const char* name, const char* version) {
            function = reinterpret_cast<Function*>(dlvsym(handle, name, version));
            return function != nullptr;
        };
        if (handle == nullptr || !find(calls.get_info, "fi_getinfo", "FABRIC_1.3") ||
            !find(calls.copy_info, "fi_dupinfo", "FABRIC_1.3") || !find(calls.free_info, "fi_freeinfo", "FABRIC_1.3") ||
            !find(calls.open_fabric, "fi_fabric", "FABRIC_1.1") || !find(calls.version, "fi_version", "FABRIC_1.0")) {
            std::snprintf(failure.data(), failure.size(), "%s", dlerror());
        }
    }

    Library calls{};
    std::array<char, 256> failure{};
};

const Loaded& loaded() {
    static const Loaded once;
    return once;
}

}  // namespace

Status load_library() {
    if (loaded().failure[0] == '\0') return Status::ok();
    return fail(error(DAT_PROVIDER_NOT_FOUND), "it needs libfabric 1.9 or later (install libfabric1): %s",
                loaded().failure.data());
}

const Library& library() { return loaded().calls; }

}  // namespace dapl::ofi
