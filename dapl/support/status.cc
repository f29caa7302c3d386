#include "dapl/support/status.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <utility>

namespace dapl {
namespace {

thread_local HeldFailure* innermost_holder;

DAT_RETURN code_of_errno(int number, DAT_RETURN_SUBTYPE resource) {
    switch (number) {
        case ENOMEM:
        case ENOBUFS:
        case ENOSPC:
        case EMFILE:
        case ENFILE:
        case EAGAIN: return out_of(resource);
        case EINVAL:
        case EFAULT: return error(DAT_INVALID_PARAMETER);
        case EPERM:
        case EACCES: return error(DAT_PRIVILEGES_VIOLATION);
        case EOPNOTSUPP:
        case ENOSYS: return not_supported;
        case EBUSY: return error(DAT_INVALID_STATE);
        case EAFNOSUPPORT: return error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
        case EADDRNOTAVAIL:
        case ENETUNREACH:
        case EHOSTUNREACH: return error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
        default: return error(DAT_INTERNAL_ERROR);
    }
}

}  // namespace

Status fail(DAT_RETURN code, const char* format, ...) {
    FailureText text{};
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text.data(), text.size(), format, arguments);
    va_end(arguments);
    if (innermost_holder != nullptr) innermost_holder->text = text;
    log(innermost_holder != nullptr ? Level::debug : Level::error, "%s", text.data());
    return code;
}

Status fail_errno(int number, const char* operation, const char* subject, DAT_RETURN_SUBTYPE resource) {
    return fail(code_of_errno(number, resource), "%s failed on %s: %s%s", operation, subject, describe_errno(number),
                number == EMFILE ? " (raise ulimit -n)" : "");
}

HeldFailure::HeldFailure() : outer_{std::exchange(innermost_holder, this)} {}

HeldFailure::~HeldFailure() { innermost_holder = outer_; }

void Explanation::set(const char* format, ...) {
    if (*this) return;
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text_.data(), text_.size(), format, arguments);
    va_end(arguments);
}

void Explanation::take(const HeldFailure& held, Status status) {
    if (!held) return;
    if (status) {
        log(Level::error, "%s", held.text.data());
    } else {
        set("%s", held.text.data());
    }
}

}  // namespace dapl
