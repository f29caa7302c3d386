/* Reserved by the specification for vendor definitions. There are none. */
#ifndef DAT_UDAT_VENDOR_SPECIFIC_H
#define DAT_UDAT_VENDOR_SPECIFIC_H

#endif
