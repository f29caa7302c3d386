// Maps the small numbers that consumers hold as IA handles to the providers' objects.
// Any thread may call it, and it takes no lock.
#pragma once

#include <dat2/udat.h>

#include <cstdint>

namespace dat {

struct Registration;

/// No object lives in the first page, so a handle below this is an index or null.
inline constexpr uintptr_t max_open_adapters = 4096;

inline bool is_index(DAT_HANDLE handle) { return reinterpret_cast<uintptr_t>(handle) < max_open_adapters; }

struct OpenAdapter {
    DAT_IA_HANDLE index{};
    DAT_IA_HANDLE object{};  ///< Null where there is no such adapter.
    Registration* registration{};
};

/// Returns the index, or null where the table is full.
DAT_IA_HANDLE insert_adapter(DAT_IA_HANDLE object, Registration& registration);
void erase_adapter(DAT_IA_HANDLE index);

/// Takes either form of the handle.
OpenAdapter find_adapter(DAT_IA_HANDLE handle);

}  // namespace dat
