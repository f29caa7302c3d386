// What libdat.so.1 needs of the registry and the core, beyond DAT 2.0. It is not installed.
#pragma once

#include <dat2/dat_registry.h>

namespace dat {

/// In place of the LMR of dat_rmr_bind, which DAT 1.2 names only by the context in the range.
inline DAT_LMR_HANDLE lmr_of_the_range() { return reinterpret_cast<DAT_LMR_HANDLE>(1); }

}  // namespace dat

/// dat_registry_list_providers, for a program of another major version.
extern "C" DAT_RETURN dapl_list_providers(DAT_UINT32 major_version, DAT_COUNT room, DAT_COUNT* count,
                                          DAT_PROVIDER_INFO* list[]);
/// dat_registry_add_provider. Unless the caller is a provider library that the registry is loading, its table is
/// one of DAT 1.2, which is listed and cannot be opened.
extern "C" DAT_RETURN dapl_add_provider_for_version1(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);
