// How datctl's commands fail: in words, with the libraries' own account where they have given one.
#pragma once

#include <dat2/udat.h>

#include <stdexcept>
#include <string>

namespace datctl {

struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Like "that qualifier is in use (DAT_CONN_QUAL_IN_USE)".
std::string describe(DAT_RETURN result);
std::string describe(DAT_DTO_COMPLETION_STATUS status);
/// Of a connect that has failed.
const char* describe(DAT_EVENT_NUMBER ending);

[[noreturn]] void give_up(const char* call, DAT_RETURN result);

inline void check(const char* call, DAT_RETURN result) {
    if (result != DAT_SUCCESS) give_up(call, result);
}

}  // namespace datctl
