// Composes a DAT_RETURN that reports a failure.
#pragma once

#include <dat2/dat_error.h>

namespace dat {

constexpr DAT_RETURN error(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
    return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

/// `position` counts the call's arguments from 1.
constexpr DAT_RETURN invalid_argument(int position) {
    return error(DAT_INVALID_PARAMETER, static_cast<DAT_RETURN_SUBTYPE>(DAT_INVALID_ARG1 + position - 1));
}

inline constexpr DAT_RETURN out_of_memory = error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);

}  // namespace dat
