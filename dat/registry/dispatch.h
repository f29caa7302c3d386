// Passes a call on to the provider of its first handle, which checks the handle's kind.
#pragma once

#include <dat2/dat_registry.h>

#include "dat/common/result_code.h"
#include "dat/registry/adapter_table.h"

namespace dat {

/// Atomic, because our providers may be reusing a handle that the consumer has freed.
inline const DAT_PROVIDER& table_of(DAT_HANDLE handle) {
    return *__atomic_load_n(static_cast<DAT_PROVIDER**>(handle), __ATOMIC_RELAXED);
}

/// For a call that takes a handle of any kind.
inline constexpr DAT_RETURN_SUBTYPE any_handle = DAT_NO_SUBTYPE;

/// The consumer knows an IA by its index in the registry, and any other object by its provider's own handle.
template <auto Entry, DAT_RETURN_SUBTYPE Invalid, class... Arguments>
DAT_RETURN forward(DAT_HANDLE handle, Arguments... arguments) {
    if (Invalid == DAT_INVALID_HANDLE_IA || (Invalid == any_handle && is_index(handle)))
        handle = find_adapter(handle).object;
    if (is_index(handle)) [[unlikely]]
        return error(DAT_INVALID_HANDLE, Invalid == any_handle ? DAT_INVALID_HANDLE1 : Invalid);
    const auto call = table_of(handle).*Entry;
    return call != nullptr ? call(handle, arguments...) : error(DAT_NOT_IMPLEMENTED);
}

}  // namespace dat
