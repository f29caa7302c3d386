/* The API version and options that a program is compiled for. */
#ifndef DAT_UDAT_CONFIG_H
#define DAT_UDAT_CONFIG_H

#ifdef DAT2_UDAT_CONFIG_H
#error "DAT 1.2 and 2.0 use the same names, so one source file can include only one of them"
#endif

#define DAT_VERSION_MAJOR 1
#define DAT_VERSION_MINOR 2

/* Selects between the threadsafe and nonthreadsafe lines of dat.conf. */
#ifndef DAT_THREADSAFE
#define DAT_THREADSAFE DAT_FALSE
#endif

#endif
