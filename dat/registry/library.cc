#include "dat/registry/library.h"

#include <dlfcn.h>
#include <link.h>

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

Library Library::load(const std::string& name, Attempt& attempt) {
    if (name.find("libdaplomcm") != std::string::npos) {
        attempt.library = OpenReport::Library::unsupported;
        attempt.cause = name + " is the Xeon Phi proxy provider (mcm), which is not supported";
        return {};
    }

    attempt.library = OpenReport::Library::missing;
    Library library;
    const auto open = [&] {
        library.handle_.reset(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL));
        if (!library) attempt.cause = std::string{"its library does not load: "} + dlerror();
        return static_cast<bool>(library);
    };
    if (!open() && attempt.cause.find("undefined symbol") != std::string::npos) {
        make_registry_global();
        open();
    }
    if (library) library.describe(attempt);
    if (library && attempt.library == OpenReport::Library::no_provider) {
        attempt.cause = name + " is not a DAT provider: it has no " DAT_PROVIDER_INIT_FUNC_STR;
        return {};
    }
    return library;
}

Library Library::load_for_version1(const std::string& name, Attempt& attempt) {
    Library library = load(name, attempt);
    if (library && library.find<void*>("dapl_extensions") == nullptr) {
        attempt.cause = name + " is a provider of DAT 1.2 itself, and only those of 2.0 can be loaded";
        return {};
    }
    return library;
}

void Library::describe(Attempt& attempt) const {
    using enum OpenReport::Library;
    if (link_map* loaded = nullptr; dlinfo(handle_.get(), RTLD_DI_LINKMAP, &loaded) == 0)
        attempt.library_file = loaded->l_name;
    attempt.library = find<void*>("dapl_explain_opens_to") != nullptr ? ours : foreign;
    if (find<void*>(DAT_PROVIDER_INIT_FUNC_STR) == nullptr) attempt.library = no_provider;
}

void Library::initialise(const DAT_PROVIDER_INFO& info, const std::string& parameters) const {
    if (const auto call = find<DAT_PROVIDER_INIT_FUNC>(DAT_PROVIDER_INIT_FUNC_STR)) call(&info, parameters.c_str());
}

void Library::finalise(const DAT_PROVIDER_INFO& info) const {
    if (const auto call = find<DAT_PROVIDER_FINI_FUNC>(DAT_PROVIDER_FINI_FUNC_STR)) call(&info);
}

void Library::explain_opens_to(Sentences* cause) const {
    if (const auto call = find<void (*)(Sentences*)>("dapl_explain_opens_to")) call(cause);
}

}  // namespace dat
