#include "dat/registry/registry.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "dat/common/log.h"
#include "dat/common/result_code.h"

namespace dat {
namespace {

bool same_adapter(const DAT_PROVIDER_INFO& one, const DAT_PROVIDER_INFO& other) {
    return std::strncmp(one.ia_name, other.ia_name, DAT_NAME_MAX_LENGTH) == 0 &&
           one.dapl_version_major == other.dapl_version_major && one.dapl_version_minor == other.dapl_version_minor &&
           one.is_thread_safe == other.is_thread_safe;
}

DAT_PROVIDER_INFO info_of(const ConfEntry& entry) {
    DAT_PROVIDER_INFO info{{}, entry.major_version, entry.minor_version, entry.thread_safe ? DAT_TRUE : DAT_FALSE};
    entry.name.copy(info.ia_name, DAT_NAME_MAX_LENGTH - 1);
    return info;
}

/// How near a line comes to what was asked for, worst first. Its own version counts before its thread safety.
enum class Fit { other_name, not_default, other_major, other_minor, not_thread_safe, newer_safer, newer, safer, exact };

/// A DAT 1.2 program is translated to 2.0, so it can use those lines too.
bool is_translated(const DAT_PROVIDER_INFO& offered, unsigned major_version, unsigned minor_version) {
    return major_version == 1 && minor_version == 2 && offered.dapl_version_major == 2 &&
           offered.dapl_version_minor == 0;
}

Fit fit_of(const ConfEntry& entry, const DAT_PROVIDER_INFO& wanted) {
    if (entry.name != wanted.ia_name) return Fit::other_name;
    if (!entry.is_default) return Fit::not_default;
    const bool is_newer = is_translated(info_of(entry), wanted.dapl_version_major, wanted.dapl_version_minor);
    if (!is_newer && entry.major_version != wanted.dapl_version_major) return Fit::other_major;
    if (!is_newer && entry.minor_version != wanted.dapl_version_minor) return Fit::other_minor;
    if (entry.thread_safe == (wanted.is_thread_safe != DAT_FALSE)) return is_newer ? Fit::newer : Fit::exact;
    if (!entry.thread_safe) return Fit::not_thread_safe;
    return is_newer ? Fit::newer_safer : Fit::safer;
}

struct Miss {
    DAT_RETURN_SUBTYPE subtype;
    const char* cause;
};

/// Indexed by Fit.
constexpr std::array<Miss, 5> misses{{
    {DAT_NAME_NOT_REGISTERED, "there is no such name in "},
    {DAT_NAME_NOT_REGISTERED, "it is switched off as nondefault in "},
    {DAT_MAJOR_NOT_FOUND, "it is for another major version of DAT in "},
    {DAT_MINOR_NOT_FOUND, "it is for another minor version of DAT in "},
    {DAT_THREAD_SAFETY_NOT_FOUND, "the program asks for threadsafe, and it is nonthreadsafe in "},
}};

[[gnu::destructor]] void on_unload() { Registry::instance().drop_conf(); }

}  // namespace

Registry& Registry::instance() {
    alignas(Registry) static std::array<std::byte, sizeof(Registry)> storage;
    static auto* const registry = new (storage.data()) Registry;
    return *registry;
}

const ConfFile& Registry::conf() {
    configure_log(Logger::registry);
    const std::string path = conf_path();
    if (conf_ && conf_->was_read && conf_->path == path) return *conf_;

    conf_ = read_conf(path);
    for (const auto& [line, cause] : conf_->conf.problems) {
        if (line == 0) {
            log(Level::error, "%s: ignoring this file: %s", conf_->name(), cause.c_str());
        } else {
            log(Level::error, "%s:%zu: ignoring this line: %s", conf_->name(), line, cause.c_str());
        }
    }
    return *conf_;
}

void Registry::drop_conf() {
    if (const std::unique_lock lock{mutex_, std::try_to_lock}) conf_.reset();
}

Registration* Registry::find(const DAT_PROVIDER_INFO& info) {
    for (auto& registration : registrations_) {
        if (same_adapter(registration.info, info)) return &registration;
    }
    return nullptr;
}

DAT_RETURN Registry::add(const DAT_PROVIDER& table, const DAT_PROVIDER_INFO& info) {
    const std::scoped_lock lock{mutex_};
    if (find(info) != nullptr) return error(DAT_PROVIDER_ALREADY_REGISTERED);
    registrations_.push_back({info, &table, 0, {}});
    return DAT_SUCCESS;
}

DAT_RETURN Registry::remove(const DAT_PROVIDER_INFO& info) {
    const std::scoped_lock lock{mutex_};
    const Registration* found = find(info);
    if (found == nullptr) return error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
    if (found->opens > 0) return error(DAT_PROVIDER_IN_USE);
    registrations_.remove_if([&](const Registration& each) { return &each == found; });
    return DAT_SUCCESS;
}

std::vector<DAT_PROVIDER_INFO> Registry::list(unsigned major_version) {
    const std::scoped_lock lock{mutex_};
    was_listed_ = true;
    std::vector<DAT_PROVIDER_INFO> infos;
    const auto add_once = [&](DAT_PROVIDER_INFO info) {
        if (is_translated(info, major_version, 2)) {
            info.dapl_version_major = 1;
            info.dapl_version_minor = 2;
        }
        const auto is_same = [&](const DAT_PROVIDER_INFO& other) { return same_adapter(info, other); };
        if (info.dapl_version_major == major_version && std::none_of(infos.begin(), infos.end(), is_same)) {
            infos.push_back(info);
        }
    };
    for (const auto& entry : conf().conf.entries) {
        if (entry.is_default) add_once(info_of(entry));
    }
    for (const auto& registration : registrations_) add_once(registration.info);
    return infos;
}

Registration* Registry::load(const ConfEntry& entry, std::string& cause) {
    const auto info = info_of(entry);
    if (Registration* loaded = find(info)) return loaded;

    Library library = entry.major_version == 1 ? Library::load_for_version1(library_of(entry), cause)
                                               : Library::load(entry.library, cause);
    if (!library) return nullptr;
    library.initialise(info, entry.parameters);
    Registration* registration = find(info);
    if (registration == nullptr) {
        cause = entry.library + " did not register it, given \"" + entry.parameters + '"';
        return nullptr;
    }
    registration->library = std::move(library);
    log(Level::debug, "loaded %s for %s", entry.library.c_str(), info.ia_name);
    return registration;
}

DAT_RETURN Registry::acquire(const DAT_PROVIDER_INFO& wanted, Registration*& registration) {
    const std::scoped_lock lock{mutex_};
    const ConfFile& file = conf();
    Fit best = Fit::other_name;
    for (const auto& entry : file.conf.entries) best = std::max(best, fit_of(entry, wanted));

    registration = find(wanted);
    if (registration == nullptr && best < Fit::newer_safer) {
        const Miss& miss = misses.at(static_cast<size_t>(best));
        report_failed_open(wanted.ia_name, (std::string{miss.cause} + file.name()).c_str());
        return error(DAT_PROVIDER_NOT_FOUND, miss.subtype);
    }

    std::string cause;
    for (const auto& entry : file.conf.entries) {
        if (registration == nullptr && fit_of(entry, wanted) == best) registration = load(entry, cause);
    }
    if (registration == nullptr) {
        report_failed_open(wanted.ia_name, cause.c_str());
        return error(DAT_PROVIDER_NOT_FOUND);
    }
    ++registration->opens;
    return DAT_SUCCESS;
}

void Registry::release(Registration& registration) {
    const std::scoped_lock lock{mutex_};
    if (--registration.opens > 0 || !registration.library) return;

    const Library library = std::move(registration.library);
    const DAT_PROVIDER_INFO info = registration.info;
    library.finalise(info);
    remove(info);  // In case the provider did not: its table is about to be unmapped.
}

void Registry::report_failed_open(const char* name, const char* cause) {
    // A program that has listed the adapters is trying them in turn, and expects most to fail.
    const std::scoped_lock lock{mutex_};
    log(was_listed_ ? Level::info : Level::error, "cannot open %s: %s", name, cause);
}

}  // namespace dat
