#include "dapl/support/status.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <utility>

namespace dapl {
namespace {

thread_local bool is_holding = false;
thread_local std::array<char, 384> last_failure;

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
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(last_failure.data(), last_failure.size(), format, arguments);
    va_end(arguments);
    log(is_holding ? Level::debug : Level::error, "%s", last_failure.data());
    return code;
}

Status fail_errno(int number, const char* operation, const char* subject, DAT_RETURN_SUBTYPE resource) {
    return fail(code_of_errno(number, resource), "%s failed on %s: %s%s", operation, subject, describe_errno(number),
                number == EMFILE ? " (raise ulimit -n)" : "");
}

HeldFailure::HeldFailure() : was_holding_{std::exchange(is_holding, true)} { last_failure[0] = '\0'; }

HeldFailure::~HeldFailure() { is_holding = was_holding_; }

const char* HeldFailure::text() { return last_failure[0] != '\0' ? last_failure.data() : nullptr; }

void Explanation::set(const char* format, ...) {
    if (*this) return;
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text_.data(), text_.size(), format, arguments);
    va_end(arguments);
}

void Explanation::take_held(Status status) {
    if (HeldFailure::text() == nullptr) return;
    status ? log(Level::error, "%s", last_failure.data()) : set("%s", last_failure.data());
    last_failure[0] = '\0';
}

}  // namespace dapl
