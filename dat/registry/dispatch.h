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

template <auto Entry, DAT_RETURN_SUBTYPE Invalid, class... Arguments>
DAT_RETURN forward(DAT_HANDLE handle, Arguments... arguments) {
    if (is_index(handle)) [[unlikely]]
        return error(DAT_INVALID_HANDLE, Invalid);
    const auto call = table_of(handle).*Entry;
    return call != nullptr ? call(handle, arguments...) : error(DAT_NOT_IMPLEMENTED);
}

template <auto Entry, class... Arguments>
DAT_RETURN forward_ia(DAT_IA_HANDLE handle, Arguments... arguments) {
    return forward<Entry, DAT_INVALID_HANDLE_IA>(find_adapter(handle).object, arguments...);
}

template <auto Entry, class... Arguments>
DAT_RETURN forward_any(DAT_HANDLE handle, Arguments... arguments) {
    return forward<Entry, DAT_INVALID_HANDLE1>(is_index(handle) ? find_adapter(handle).object : handle, arguments...);
}

}  // namespace dat
