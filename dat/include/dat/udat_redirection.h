/* Another name for dat_redirection.h. */
#ifndef DAT_UDAT_REDIRECTION_H
#define DAT_UDAT_REDIRECTION_H

#include <dat/dat_redirection.h>

#endif
