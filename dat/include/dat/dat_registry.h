/* What a provider and the registry call on each other. Write a new provider for DAT 2.0: one that registers
 * itself here is listed, and cannot be opened. */
#ifndef DAT_DAT_REGISTRY_H
#define DAT_DAT_REGISTRY_H

#include <dat/udat_redirection.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DAT_PROVIDER_INIT_FUNC_NAME dat_provider_init
#define DAT_PROVIDER_FINI_FUNC_NAME dat_provider_fini
#define DAT_PROVIDER_INIT_FUNC_STR "dat_provider_init"
#define DAT_PROVIDER_FINI_FUNC_STR "dat_provider_fini"
typedef void (*DAT_PROVIDER_INIT_FUNC)(const DAT_PROVIDER_INFO* info, const char* parameters);
typedef void (*DAT_PROVIDER_FINI_FUNC)(const DAT_PROVIDER_INFO* info);

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);

/* Turns a consumer's IA handle, a small number, into the provider's, or the reverse. */
DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other);

#ifdef __cplusplus
}
#endif

#endif
