// How datctl's commands fail: in words, with the libraries' own account where they have given one.
#pragma once

#include <dat2/udat.h>

#include <stdexcept>
#include <string>

#include "dat/datctl/files.h"

namespace datctl {

struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Like "that qualifier is in use (DAT_CONN_QUAL_IN_USE)".
std::string describe(DAT_RETURN result);
std::string describe(DAT_DTO_COMPLETION_STATUS status);

[[noreturn]] void give_up(const char* call, DAT_RETURN result);

inline void check(const char* call, DAT_RETURN result) {
    if (result != DAT_SUCCESS) give_up(call, result);
}

/// Takes the first line that begins with `start` out of a log of the libraries, and returns what follows `start`.
/// Empty if there is no such line.
std::string take_message(std::string& log, const std::string& start);

/// Holds back standard error while it lives, so that a Failure can take over what the libraries say of it. The rest is
/// then passed on.
class HeldMessages : boost::noncopyable {
public:
    HeldMessages();
    ~HeldMessages();

    /// As take_message(). From then on nothing is held back.
    std::string take(const std::string& start);

private:
    void stop_holding();

    OwnedDescriptor file_{make_memory_file()};
    OwnedDescriptor original_;
    bool is_holding_ = true;
    std::string log_;
};

}  // namespace datctl
