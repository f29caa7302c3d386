// The calls that the registry answers itself: those that open, close, list and register.
#include <dat2/dat_ib_extensions.h>

#include <cstdio>
#include <cstring>

#include "dat/common/boundary.h"
#include "dat/common/for_version1.h"
#include "dat/registry/advice.h"
#include "dat/registry/dispatch.h"
#include "dat/registry/registry.h"

namespace dat {
namespace {

bool is_name(const char* name) { return name != nullptr && strnlen(name, DAT_NAME_MAX_LENGTH) < DAT_NAME_MAX_LENGTH; }

DAT_PROVIDER_INFO named(DAT_PROVIDER_INFO info, const char* name) {
    std::snprintf(info.ia_name, sizeof info.ia_name, "%s", name);
    return info;
}

/// `open(table, name)` asks the provider to put its object into `*ia`, which then becomes an index.
template <class Open>
DAT_RETURN open_by_name(const char* name, const DAT_PROVIDER_INFO& wanted, DAT_IA_HANDLE* ia, Open open,
                        Attempt& attempt) {
    auto& registry = Registry::instance();
    Registration* acquired = nullptr;
    if (const auto result = registry.acquire(named(wanted, name), acquired, attempt); result != DAT_SUCCESS)
        return result;
    const auto release = [&](Registration* unused) { registry.release(*unused); };
    std::unique_ptr<Registration, decltype(release)> registration{acquired, release};

    // The table's own copy of the name lets the provider tell apart lines that share it.
    const DAT_PROVIDER& table = *registration->table;
    const bool is_named = table.device_name != nullptr && std::strcmp(table.device_name, name) == 0;
    Sentences cause{};
    registration->library.explain_opens_to(&cause);
    const DAT_RETURN result = open(table, const_cast<char*>(is_named ? table.device_name : name));
    registration->library.explain_opens_to(nullptr);
    if (result != DAT_SUCCESS) {
        const char* text = cause.data();
        if (*text == '\0') dat_strerror(result, &text, nullptr);
        attempt.cause = text;
        return result;
    }
    DAT_IA_HANDLE object = *ia;
    *ia = insert_adapter(object, *registration);
    if (*ia != nullptr) {
        std::ignore = registration.release();
        return DAT_SUCCESS;
    }
    table.ia_close_func(object, DAT_CLOSE_ABRUPT_FLAG);
    attempt.cause = "this process has 4095 adapters open, which is the limit";
    return error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE);
}

/// Whether the name is unknown, or this host lacks its device or its library. A port that is down is not absent.
bool is_absent(DAT_RETURN result) {
    return result == error(DAT_PROVIDER_NOT_FOUND) ||
           result == error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED) ||
           result == error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE);
}

/// Tries the adapters of DAPL_FALLBACK in turn, for as long as each is absent. `cause` gains why they fail.
template <class Open>
bool open_fallback(const char* name, const DAT_PROVIDER_INFO& wanted, DAT_IA_HANDLE* ia, Open open,
                   std::string& cause) {
    for (const std::string& fallback : fallback_names()) {
        if (fallback == name) continue;
        Attempt attempt;
        const DAT_RETURN result = open_by_name(fallback.c_str(), wanted, ia, open, attempt);
        if (result == DAT_SUCCESS) {
            Registry::instance().report_fallback(name, fallback.c_str(), cause.c_str());
            return true;
        }
        cause.append(". Nor does DAPL_FALLBACK=").append(fallback).append(" open: ").append(attempt.cause);
        if (!is_absent(result)) break;
    }
    return false;
}

template <class Open>
DAT_RETURN open_adapter(const char* name, const DAT_PROVIDER_INFO& wanted, DAT_IA_HANDLE* ia, Open open) {
    if (!is_name(name)) return invalid_argument(1);
    if (ia == nullptr) return invalid_argument(4);
    Attempt attempt;
    const DAT_RETURN result = open_by_name(name, wanted, ia, open, attempt);
    if (result == DAT_SUCCESS) {
        // The adapter is open, whether or not there is memory for a warning.
        succeeds([&] { Registry::instance().report_open(named(wanted, name)); });
        return result;
    }
    if (is_absent(result) && open_fallback(name, wanted, ia, open, attempt.cause)) return DAT_SUCCESS;
    Registry::instance().report_failed_open(named(wanted, name), attempt.cause, is_absent(result));
    return result;
}

DAT_RETURN open_and_report(const DAT_PROVIDER_INFO& wanted, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
                           OpenReport& report) {
    constexpr DAT_COUNT async_length = 8;
    const auto open = [&](const DAT_PROVIDER& table, char* name) {
        return table.ia_open_func(name, async_length, async_evd, ia);
    };
    Attempt attempt;
    const DAT_RETURN result = open_by_name(wanted.ia_name, wanted, ia, open, attempt);
    report = {.is_absent = is_absent(result), .library = attempt.library};
    const auto copy = [](const std::string& text, auto& field) { text.copy(field.data(), field.size() - 1); };
    copy(attempt.library_file, report.library_file);
    if (result != DAT_SUCCESS) copy(attempt.cause, report.cause);
    if (report.is_absent) copy(advice_for_absent(Registry::instance().line_for(wanted)), report.advice);
    return result;
}

template <class Close>
DAT_RETURN close_adapter(DAT_IA_HANDLE ia, Close close) {
    const OpenAdapter adapter = find_adapter(ia);
    if (adapter.object == nullptr) return error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
    const DAT_RETURN result = close(table_of(adapter.object), adapter.object);
    if (result == DAT_SUCCESS) {
        erase_adapter(adapter.index);
        Registry::instance().release(*adapter.registration);
    }
    return result;
}

DAT_RETURN extend(const DAT_PROVIDER& table, DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
    if (table.handle_extendedop_func == nullptr) return error(DAT_NOT_IMPLEMENTED);
    return table.handle_extendedop_func(handle, operation, arguments);
}

/// The provider gets the name in place of a handle, and the rest of the arguments.
DAT_RETURN open_by_extension(DAT_EXTENDED_OP operation, va_list arguments) {
    auto* name = va_arg(arguments, char*);
    va_list rest;
    va_copy(rest, arguments);
    auto* ia = va_arg(arguments, DAT_IA_HANDLE*);
    const DAT_RETURN result = at_boundary([&] {
        return open_adapter(name, {{}, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_FALSE}, ia,
                            [&](const DAT_PROVIDER& table, char* own_name) {
                                // A fallback reads the arguments again.
                                va_list copy;
                                va_copy(copy, rest);
                                const DAT_RETURN opened = extend(table, own_name, operation, copy);
                                va_end(copy);
                                return opened;
                            });
    });
    va_end(rest);
    return result;
}

DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
    if ((operation & DAT_OPEN_EXTENSION_BASE) != 0) return open_by_extension(operation, arguments);
    if ((operation & DAT_CLOSE_EXTENSION_BASE) == 0) {
        return forward<&DAT_PROVIDER::handle_extendedop_func, any_handle>(handle, operation, arguments);
    }
    return at_boundary([&] {
        return close_adapter(handle, [&](const DAT_PROVIDER& table, DAT_IA_HANDLE object) {
            return extend(table, object, operation, arguments);
        });
    });
}

DAT_RETURN list_providers(DAT_UINT32 major_version, DAT_COUNT room, DAT_COUNT* count, DAT_PROVIDER_INFO** list) {
    if (count == nullptr) return invalid_argument(2);
    const auto infos = Registry::instance().list(major_version);
    *count = static_cast<DAT_COUNT>(infos.size());
    if (room <= 0) return invalid_argument(1);
    if (list == nullptr) return invalid_argument(3);

    *count = std::min(*count, room);
    for (DAT_COUNT index = 0; index < *count; ++index) {
        if (list[index] == nullptr) return invalid_argument(3);
        *list[index] = infos[index];
    }
    return DAT_SUCCESS;
}

DAT_RETURN add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info, bool came_through_version1) {
    if (provider == nullptr || provider->ia_open_func == nullptr) return invalid_argument(1);
    if (info == nullptr || !is_name(info->ia_name)) return invalid_argument(2);
    return at_boundary([&] { return Registry::instance().add(*provider, *info, came_through_version1); });
}

DAT_RETURN ask_related(DAT_NAME_PTR name, DAT_NAME_PTR other, DAT_HA_RELATIONSHIP& answer) {
    DAT_EVD_HANDLE async_evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    if (const auto result = dat_ia_open(name, 1, &async_evd, &ia); result != DAT_SUCCESS) return result;

    DAT_BOOLEAN related = DAT_FALSE;
    answer = DAT_HA_UNKNOWN;
    if (forward<&DAT_PROVIDER::ia_ha_related_func, DAT_INVALID_HANDLE_IA>(ia, other, &related) == DAT_SUCCESS) {
        answer = related == DAT_FALSE ? DAT_HA_FALSE : DAT_HA_TRUE;
    }
    return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

}  // namespace
}  // namespace dat

using dat::at_boundary;
using dat::invalid_argument;
using dat::Registry;

extern "C" {

DAT_RETURN dat_ia_openv(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
                        DAT_UINT32 major_version, DAT_UINT32 minor_version, DAT_BOOLEAN thread_safe) {
    return at_boundary([&] {
        return dat::open_adapter(name, {{}, major_version, minor_version, thread_safe}, ia,
                                 [&](const DAT_PROVIDER& table, char* own_name) {
                                     return table.ia_open_func(own_name, async_length, async_evd, ia);
                                 });
    });
}

DAT_RETURN dapl_open_and_report(const DAT_PROVIDER_INFO* wanted, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
                                dat::OpenReport* report) {
    return at_boundary([&] { return dat::open_and_report(*wanted, async_evd, ia, *report); });
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    return at_boundary([&] {
        return dat::close_adapter(
            ia, [&](const DAT_PROVIDER& table, DAT_IA_HANDLE object) { return table.ia_close_func(object, flags); });
    });
}

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...) {
    va_list arguments;
    va_start(arguments, operation);
    const DAT_RETURN result = dat::extension(handle, operation, arguments);
    va_end(arguments);
    return result;
}

DAT_RETURN dapl_list_providers(DAT_UINT32 major_version, DAT_COUNT room, DAT_COUNT* count, DAT_PROVIDER_INFO* list[]) {
    return at_boundary([&] { return dat::list_providers(major_version, room, count, list); });
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT room, DAT_COUNT* count, DAT_PROVIDER_INFO* list[]) {
    return dapl_list_providers(DAT_VERSION_MAJOR, room, count, list);
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    return dat::add_provider(provider, info, false);
}

DAT_RETURN dapl_add_provider_for_version1(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    return dat::add_provider(provider, info, true);
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    if (provider == nullptr) return invalid_argument(1);
    if (info == nullptr) return invalid_argument(2);
    return at_boundary([&] { return Registry::instance().remove(*info); });
}

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second, DAT_HA_RELATIONSHIP* relationship) {
    if (!dat::is_name(first)) return invalid_argument(1);
    if (!dat::is_name(second)) return invalid_argument(2);
    if (relationship == nullptr) return invalid_argument(3);

    DAT_HA_RELATIONSHIP one = DAT_HA_UNKNOWN;
    DAT_HA_RELATIONSHIP other = DAT_HA_UNKNOWN;
    if (const auto result = dat::ask_related(first, second, one); result != DAT_SUCCESS) return result;
    if (const auto result = dat::ask_related(second, first, other); result != DAT_SUCCESS) return result;
    if (one == DAT_HA_UNKNOWN) one = other;
    *relationship = other == DAT_HA_UNKNOWN || other == one ? one : DAT_HA_CONFLICTING;
    return DAT_SUCCESS;
}

DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other) {
    if (other == nullptr) return invalid_argument(2);
    const dat::OpenAdapter adapter = dat::find_adapter(handle);
    if (adapter.object == nullptr) return dat::error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
    *other = dat::is_index(handle) ? adapter.object : adapter.index;
    return DAT_SUCCESS;
}
}
