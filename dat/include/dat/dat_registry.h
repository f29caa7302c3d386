/* Some programs include this for dat_registry_list_providers. Providers are written for DAT 2.0. */
#ifndef DAT_DAT_REGISTRY_H
#define DAT_DAT_REGISTRY_H

#include <dat/udat.h>

#endif
