/* Reserved by the specification for vendor definitions. There are none. */
#ifndef DAT_DAT_VENDOR_SPECIFIC_H
#define DAT_DAT_VENDOR_SPECIFIC_H

#endif
