#include "providers/ofi/fabric/library.h"

#include <dlfcn.h>
#include <link.h>

namespace dapl::ofi {
namespace {

// A SignalGuard's lock guards these.
std::mutex guard_lock;
link_map* libfabric;
Library calls;

/// Whether it lies in an object that was loaded before libfabric. Another thread of the program has then set it.
bool is_the_programs(sighandler_t handler) {
    Dl_info symbol;
    link_map* object = nullptr;
    if (libfabric == nullptr ||
        dladdr1(reinterpret_cast<void*>(handler), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0)
        return false;
    for (const link_map* each = libfabric->l_prev; each != nullptr; each = each->l_prev) {
        if (each == object) return true;
    }
    return false;
}

}  // namespace

Status load_library() {
    if (libfabric != nullptr) return Status::ok();
    void* handle = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    // The versions fix the layout of fi_info, of which a later libfabric has more than one.
    const auto find = [&]<class Function>(Function*& function, const char* name, const char* version) {
        function = reinterpret_cast<Function*>(dlvsym(handle, name, version));
        return function != nullptr;
    };
    if (handle != nullptr && find(calls.getinfo, "fi_getinfo", "FABRIC_1.3") &&
        find(calls.dupinfo, "fi_dupinfo", "FABRIC_1.3") && find(calls.freeinfo, "fi_freeinfo", "FABRIC_1.3") &&
        find(calls.fabric, "fi_fabric", "FABRIC_1.1") && find(calls.strerror, "fi_strerror", "FABRIC_1.0") &&
        dlinfo(handle, RTLD_DI_LINKMAP, &libfabric) == 0)
        return Status::ok();
    return fail(error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE),
                "its line needs libfabric 1.9 or later (install it, or add its folder to LD_LIBRARY_PATH): %s",
                dlerror());
}

const Library& library() { return calls; }

SignalGuard::SignalGuard() : lock_{guard_lock} {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask_);
    for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &actions_[number]);
}

SignalGuard::~SignalGuard() {
    for (int number = 1; number < NSIG; ++number) {
        const struct sigaction& before = actions_[number];
        struct sigaction now {};
        if (sigaction(number, nullptr, &now) != 0) continue;
        // A plug-in that sets a handler and takes it back with signal(2) has still lost its flags.
        const bool has_changed =
            now.sa_handler != before.sa_handler ? !is_the_programs(now.sa_handler) : now.sa_flags != before.sa_flags;
        if (has_changed) sigaction(number, &before, nullptr);
    }
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

Status check(const char* call, ssize_t result) {
    if (result >= 0) return Status::ok();
    const auto number = static_cast<int>(-result);
    // These are for want of resources. Any other number says little, and nothing of the consumer's arguments.
    if (number == ENOMEM || number == EMFILE) return fail_errno(number, call, "libfabric");
    return fail(error(DAT_INTERNAL_ERROR), "%s failed on libfabric: %s (FI_LOG_LEVEL=warn may say more)", call,
                calls.strerror(number));
}

}  // namespace dapl::ofi
