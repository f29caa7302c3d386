// Passes a call on to the provider of its first handle, which checks the handle's kind.
#pragma once

#include <dat2/dat_registry.h>

#include "dat/common/result_code.h"
#include "dat/registry/adapter_table.h"

namespace dat {

template <auto Entry, DAT_RETURN_SUBTYPE Invalid, class... Arguments>
DAT_RETURN forward(DAT_HANDLE handle, Arguments... arguments) {
    if (is_index(handle)) return error(DAT_INVALID_HANDLE, Invalid);
    const auto call = DAT_HANDLE_TO_PROVIDER(handle)->*Entry;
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
