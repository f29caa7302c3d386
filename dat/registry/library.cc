#include "dat/registry/library.h"

#include <dlfcn.h>

namespace dat {
namespace {

/// The reference's providers call the registry without naming it as a dependency, so they load
/// only if its symbols are global. They are not where a program used dlopen(RTLD_LOCAL).
void make_registry_global() {
    Dl_info self{};
    if (dladdr(reinterpret_cast<void*>(&make_registry_global), &self) == 0) return;
    if (void* handle = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL)) dlclose(handle);
}

}  // namespace

void Library::Unload::operator()(void* handle) const { dlclose(handle); }

template <class Function>
Function Library::find(const char* name) const {
    return handle_ ? reinterpret_cast<Function>(dlsym(handle_.get(), name)) : nullptr;
}

Library Library::load(const std::string& name, std::string& cause) {
    if (name.find("libdaplomcm") != std::string::npos) {
        cause = name + " is the Xeon Phi proxy provider (mcm), which is not supported";
        return {};
    }

    Library library;
    const auto open = [&] {
        library.handle_.reset(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL));
        if (!library) cause = std::string{"its library does not load: "} + dlerror();
        return static_cast<bool>(library);
    };
    if (!open() && cause.find("undefined symbol") != std::string::npos) {
        make_registry_global();
        open();
    }
    if (library && library.find<DAT_PROVIDER_INIT_FUNC>(DAT_PROVIDER_INIT_FUNC_STR) == nullptr) {
        cause = name + " is not a DAT provider: it has no " DAT_PROVIDER_INIT_FUNC_STR;
        return {};
    }
    return library;
}

Library Library::load_for_version1(const std::string& name, std::string& cause) {
    Library library = load(name, cause);
    if (library && library.find<void*>("dapl_extensions") == nullptr) {
        cause = name + " is a provider of DAT 1.2 itself, and only those of 2.0 can be loaded";
        return {};
    }
    return library;
}

void Library::initialise(const DAT_PROVIDER_INFO& info, const std::string& parameters) const {
    if (const auto call = find<DAT_PROVIDER_INIT_FUNC>(DAT_PROVIDER_INIT_FUNC_STR)) call(&info, parameters.c_str());
}

void Library::finalise(const DAT_PROVIDER_INFO& info) const {
    if (const auto call = find<DAT_PROVIDER_FINI_FUNC>(DAT_PROVIDER_FINI_FUNC_STR)) call(&info);
}

const char* Library::open_failure() const {
    const auto call = find<const char* (*)()>("dapl_open_failure");
    return call != nullptr ? call() : nullptr;
}

}  // namespace dat
