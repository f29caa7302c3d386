// The names of DAT results.
#include <dat2/udat.h>

#include "dat/common/result_code.h"
#include "enum_names.h"

namespace {

const char* type_name(DAT_RETURN result) {
    if (DAT_GET_TYPE(result) == DAT_NOT_IMPLEMENTED) return "DAT_NOT_IMPLEMENTED";
    return DAT_GET_TYPE(result) <= DAT_COMM_NOT_SUPPORTED ? names_of_dat_return_type[DAT_GET_TYPE(result) >> 16]
                                                          : nullptr;
}

const char* subtype_name(DAT_RETURN result) {
    if (DAT_GET_SUBTYPE(result) == DAT_NO_SUBTYPE) return "";
    return DAT_GET_SUBTYPE(result) < names_of_dat_return_subtype.size()
               ? names_of_dat_return_subtype[DAT_GET_SUBTYPE(result)]
               : nullptr;
}

}  // namespace

extern "C" DAT_RETURN dat_strerror(DAT_RETURN result, const char** type, const char** subtype) {
    if (type == nullptr) return dat::error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);

    // Callers print the strings without looking at our result, so they are always set.
    const char* name = type_name(result);
    const char* minor = subtype_name(result);
    *type = name != nullptr ? name : "unknown error";
    if (subtype != nullptr) *subtype = minor != nullptr ? minor : "unknown minor error";
    if (name == nullptr || minor == nullptr) return dat::error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
    return DAT_SUCCESS;
}
