/* The scalar and address types of DAT on Linux, which both versions share. */
#ifndef DAT_DAT_PLATFORM_SPECIFIC_H
#define DAT_DAT_PLATFORM_SPECIFIC_H

#include <dat2/dat_platform_specific.h>

#endif
