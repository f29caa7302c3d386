#include "dat/registry/registry.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <utility>

#include "dat/common/log.h"
#include "dat/common/result_code.h"
#include "dat/registry/advice.h"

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
enum class Fit {
    other_name,
    not_default,
    other_major,
    other_minor,
    not_thread_safe,
    translated_and_safer,
    translated,
    safer,
    exact
};

using Version = std::pair<unsigned, unsigned>;
constexpr Version version1{1, 2};
constexpr Version version2{2, 0};

Version version_of(const DAT_PROVIDER_INFO& info) { return {info.dapl_version_major, info.dapl_version_minor}; }

void set_version(DAT_PROVIDER_INFO& info, Version version) {
    std::tie(info.dapl_version_major, info.dapl_version_minor) = version;
}

/// Every provider speaks DAT 2.0, and 1.2 is translated to that. So each version can use the other's lines.
bool is_translated(Version offered, Version wanted) {
    return (offered == version1 && wanted == version2) || (offered == version2 && wanted == version1);
}

Fit fit_of(const ConfEntry& entry, const DAT_PROVIDER_INFO& wanted) {
    if (entry.name != wanted.ia_name) return Fit::other_name;
    if (!entry.is_default) return Fit::not_default;
    const bool is_other = is_translated(version_of(info_of(entry)), version_of(wanted));
    if (!is_other && entry.major_version != wanted.dapl_version_major) return Fit::other_major;
    if (!is_other && entry.minor_version != wanted.dapl_version_minor) return Fit::other_minor;
    if (entry.thread_safe == (wanted.is_thread_safe != DAT_FALSE)) return is_other ? Fit::translated : Fit::exact;
    if (!entry.thread_safe) return Fit::not_thread_safe;
    return is_other ? Fit::translated_and_safer : Fit::safer;
}

Fit best_fit(const ConfFile& file, const DAT_PROVIDER_INFO& wanted) {
    Fit best = Fit::other_name;
    for (const auto& entry : file.conf.entries) best = std::max(best, fit_of(entry, wanted));
    return best;
}

bool has_name(const ConfFile& file, const DAT_PROVIDER_INFO& wanted) {
    return best_fit(file, wanted) != Fit::other_name;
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

/// Each also serves a program that asks for threadsafe.
ConfFile read_unlisted() {
    Conf conf = parse_conf(unlisted_conf);
    for (ConfEntry& entry : parse_conf(unlisted_conf).entries) {
        entry.thread_safe = true;
        conf.entries.push_back(std::move(entry));
    }
    return {.path = {}, .conf = std::move(conf), .was_read = true};
}

[[gnu::destructor]] void on_unload() { Registry::instance().drop_conf(); }

}  // namespace

Registry& Registry::instance() {
    alignas(Registry) static std::array<std::byte, sizeof(Registry)> storage;
    static auto* const registry = new (storage.data()) Registry;
    return *registry;
}

const ConfFile& Registry::conf(unsigned major_version) {
    configure_log(Logger::registry);
    const std::string path = conf_path(major_version);
    for (const auto& each : confs_) {
        if (each && each->was_read && each->path == path) return *each;
    }

    const ConfFile& file = confs_[major_version == 1 ? 1 : 0].emplace(read_conf(path));
    for (const auto& [line, cause] : file.conf.problems) {
        if (line == 0) {
            log(Level::error, "%s: ignoring this file: %s", file.name(), cause.c_str());
        } else {
            log(Level::error, "%s:%zu: ignoring this line: %s", file.name(), line, cause.c_str());
        }
    }
    return file;
}

/// Red Hat has a file for each version, and a name that is not in the program's own is looked for in the other.
const ConfFile& Registry::conf_with(const DAT_PROVIDER_INFO& wanted) {
    const ConfFile& own = conf(wanted.dapl_version_major);
    if (has_name(own, wanted) || !is_red_hat_conf(own.path)) return own;
    const ConfFile& other = conf(wanted.dapl_version_major == 1 ? 2 : 1);
    return has_name(other, wanted) ? other : conf(wanted.dapl_version_major);
}

ConfEntry Registry::line_for(const DAT_PROVIDER_INFO& wanted) {
    const std::scoped_lock lock{mutex_};
    const ConfFile& file = conf_with(wanted);
    if (has_name(file, wanted))
        return std::ranges::max(file.conf.entries, {}, [&](const ConfEntry& each) { return fit_of(each, wanted); });
    ConfEntry line;
    line.name = wanted.ia_name;
    return line;
}

void Registry::drop_conf() {
    if (const std::unique_lock lock{mutex_, std::try_to_lock}) confs_ = {};
}

Registration* Registry::find(const DAT_PROVIDER_INFO& info) {
    for (auto& registration : registrations_) {
        if (same_adapter(registration.info, info)) return &registration;
    }
    return nullptr;
}

DAT_RETURN Registry::add(const DAT_PROVIDER& table, const DAT_PROVIDER_INFO& info, bool came_through_version1) {
    const std::scoped_lock lock{mutex_};
    if (find(info) != nullptr) return error(DAT_PROVIDER_ALREADY_REGISTERED);
    registrations_.push_back(
        {.info = info, .table = &table, .library = {}, .came_through_version1 = came_through_version1});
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
        if (major_version == 1 && version_of(info) == version2) set_version(info, version1);
        const auto is_same = [&](const DAT_PROVIDER_INFO& other) { return same_adapter(info, other); };
        if ((major_version != 1 || info.dapl_version_major == 1) && std::ranges::none_of(infos, is_same))
            infos.push_back(info);
    };
    for (const auto& entry : conf(major_version).conf.entries) {
        if (entry.is_default) add_once(info_of(entry));
    }
    for (const auto& registration : registrations_) {
        if (!registration.library) add_once(registration.info);
    }
    return infos;
}

Registration* Registry::load(const ConfEntry& entry, unsigned major_version, Attempt& attempt) {
    auto info = info_of(entry);
    // The provider gives this version back in dat_ia_query.
    if (major_version == 2 && version_of(info) == version1) set_version(info, version2);
    if (Registration* loaded = find(info)) return loaded;

    Library library = entry.major_version == 1 ? Library::load_for_version1(library_of(entry), attempt)
                                               : Library::load(entry.library, attempt);
    if (!library) return nullptr;
    library.initialise(info, entry.parameters);
    Registration* registration = find(info);
    if (registration == nullptr) {
        attempt.cause = entry.library + " did not register it, given \"" + entry.parameters + '"';
        return nullptr;
    }
    registration->library = std::move(library);
    log(Level::debug, "loaded %s for %s", entry.library.c_str(), info.ia_name);
    return registration;
}

DAT_RETURN Registry::acquire(const DAT_PROVIDER_INFO& wanted, Registration*& registration, Attempt& attempt) {
    const std::scoped_lock lock{mutex_};
    const ConfFile& own = conf_with(wanted);
    const ConfFile unlisted = has_name(own, wanted) ? ConfFile{} : read_unlisted();
    const ConfFile& file = has_name(unlisted, wanted) ? unlisted : own;
    const Fit best = best_fit(file, wanted);

    registration = find(wanted);
    if (registration != nullptr && registration->came_through_version1 && !registration->library) {
        attempt.cause = "it is a provider of DAT 1.2 itself, and only those of 2.0 can be opened";
        return error(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND);
    }
    if (registration == nullptr && best < Fit::translated_and_safer) {
        const Miss& miss = misses.at(static_cast<size_t>(best));
        attempt.cause = std::string{miss.cause} + file.name();
        return error(DAT_PROVIDER_NOT_FOUND, miss.subtype);
    }

    for (const auto& entry : file.conf.entries) {
        if (registration == nullptr && fit_of(entry, wanted) == best)
            registration = load(entry, wanted.dapl_version_major, attempt);
    }
    if (registration == nullptr) return error(DAT_PROVIDER_NOT_FOUND);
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

void Registry::report_open(const DAT_PROVIDER_INFO& opened) {
    const std::scoped_lock lock{mutex_};
    if (!was_listed_ || !may_overlook_a_card_) return;
    const ConfEntry line = line_for(opened);
    // A program that has passed over the cards' lines, and not tried them, has been told which adapter to take.
    const bool had_no_choice =
        has_failed_an_open_ || std::ranges::all_of(conf_with(opened).conf.entries, needs_no_card);
    if (line.library.empty() || (needs_no_card(line) && !had_no_choice)) return;
    may_overlook_a_card_ = false;
    if (const std::string advice = needs_no_card(line) ? advice_for_unused_card() : ""; !advice.empty())
        log(Level::warn, "opened %s, which uses no RDMA card%s", opened.ia_name, advice.c_str());
}

void Registry::report_failed_open(const DAT_PROVIDER_INFO& wanted, const std::string& cause, bool is_absent) {
    const std::scoped_lock lock{mutex_};
    has_failed_an_open_ = true;
    // A program that has listed the adapters is trying them in turn, and expects most to fail.
    const Level level = was_listed_ ? Level::info : Level::error;
    if (level > log_level) return;
    const std::string advice = is_absent ? advice_for_absent(line_for(wanted)) : "";
    log(level, "cannot open %s: %s%s", wanted.ia_name, cause.c_str(), advice.c_str());
}

void Registry::report_fallback(const char* name, const char* fallback, const char* cause) {
    const std::scoped_lock lock{mutex_};
    log(std::exchange(has_fallen_back_, true) ? Level::info : Level::warn,
        "opened %s in place of %s, as DAPL_FALLBACK says: %s", fallback, name, cause);
}

}  // namespace dat
