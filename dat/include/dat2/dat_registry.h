/* What a provider and the registry call on each other. */
#ifndef DAT2_DAT_REGISTRY_H
#define DAT2_DAT_REGISTRY_H

#include <dat2/udat_redirection.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A provider library exports these two. The registry calls the first, with the first quoted field of the dat.conf line,
 * before the first open of a name, and the second after its last close. */
#define DAT_PROVIDER_INIT_FUNC_NAME dat_provider_init
#define DAT_PROVIDER_FINI_FUNC_NAME dat_provider_fini
#define DAT_PROVIDER_INIT_FUNC_STR "dat_provider_init"
#define DAT_PROVIDER_FINI_FUNC_STR "dat_provider_fini"
typedef void (*DAT_PROVIDER_INIT_FUNC)(const DAT_PROVIDER_INFO* info, const char* parameters);
typedef void (*DAT_PROVIDER_FINI_FUNC)(const DAT_PROVIDER_INFO* info);

/* The table must stay valid until it is removed. */
DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);

/* Turns a consumer's IA handle, a small number, into the provider's, or the reverse. */
DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other);

typedef enum dat_ha_relationship {
    DAT_HA_FALSE,
    DAT_HA_TRUE,
    DAT_HA_UNKNOWN,
    DAT_HA_CONFLICTING,
    DAT_HA_EXTENSION_BASE
} DAT_HA_RELATIONSHIP;

/* Whether two adapters stand in for each other when a path fails. */
DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second, DAT_HA_RELATIONSHIP* relationship);

#ifdef __cplusplus
}
#endif

#endif
