/* Another name for dat_redirection.h. */
#ifndef DAT2_UDAT_REDIRECTION_H
#define DAT2_UDAT_REDIRECTION_H

#include <dat2/dat_redirection.h>

#endif
