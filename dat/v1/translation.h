// What the calls of libdat.so.1 share. They keep no state: handles are those of DAT 2.0.
// Plain names are DAT 2.0's, and those in dat::v1 are 1.2's.
#pragma once

#include <dat2/dat_registry.h>
#include <dlfcn.h>

#include "dat/common/result_code.h"

namespace dat::v1 {

#include <dat/dat_types.h>

/// DAT 2.0 put two new subtypes in the middle of the list, and moved one type.
constexpr DAT_RETURN result_of(DAT_RETURN result) {
    if (DAT_GET_TYPE(result) == ::DAT_NOT_IMPLEMENTED) return DAT_NOT_IMPLEMENTED;
    const DAT_UINT32 subtype = DAT_GET_SUBTYPE(result);
    return result - (subtype >= DAT_INVALID_HANDLE_CSP ? 1 : 0) - (subtype >= DAT_INVALID_STATE_SRQ_SHUTDOWN ? 1 : 0);
}

constexpr DAT_RETURN in_version2(DAT_RETURN result) {
    constexpr DAT_RETURN not_implemented_of_illumos = 0x0FFF0000;
    if ((result & not_implemented_of_illumos) == not_implemented_of_illumos) return error(::DAT_NOT_IMPLEMENTED);
    const DAT_UINT32 subtype = DAT_GET_SUBTYPE(result);
    return result + (subtype >= DAT_INVALID_HANDLE1 ? 1 : 0) + (subtype >= DAT_PRIVILEGES_READ ? 1 : 0);
}

/// For a call that has lost the argument at `position` of its 2.0 form.
constexpr DAT_RETURN without_argument(int position, DAT_RETURN result) {
    return result > invalid_argument(position) && result <= invalid_argument(10) ? result - 1 : result;
}

constexpr bool fits(DAT_VLEN length) { return length <= UINT32_MAX; }
inline constexpr DAT_RETURN too_long = error(::DAT_LENGTH_ERROR);

/// Gives `translate(answer)`. A provider fills in every field, whichever the mask asks for.
template <class Answer, class Mask, class Param, class Translate>
DAT_RETURN translate_query(DAT_RETURN (*query)(DAT_HANDLE, Mask, Answer*), DAT_HANDLE handle, Param* param,
                           Translate translate) {
    Answer answer{};
    if (const DAT_RETURN result = query(handle, static_cast<Mask>(1), &answer); result != ::DAT_SUCCESS)
        return result_of(result);
    if (param == nullptr) return result_of(invalid_argument(3));
    *param = translate(answer);
    return DAT_SUCCESS;
}

}  // namespace dat::v1

/// Defines a call of 1.2, under both versions that programs may ask for. From here on, the plain name
/// is libdat2's call. It is found at load time, as ld cannot both define a name and import it.
#define DAT_V1_EXPORT(name, ...)                                                                   \
    const auto name = reinterpret_cast<decltype(&::name)>(dlvsym(RTLD_DEFAULT, #name, "DAT_2.0")); \
    asm(".symver v1_" #name ", " #name "@DAT_1.1\n.symver v1_" #name ", " #name "@@DAT_1.2");      \
    extern "C" DAT_RETURN v1_##name(__VA_ARGS__)
#define DAT_V1_CALL(name, ...) DAT_V1_EXPORT(dat_##name, __VA_ARGS__)
