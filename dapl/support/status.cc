#include "dapl/support/status.h"

#include <cerrno>
#include <cstdio>

namespace dapl {
namespace {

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
    Status status{code};
    va_list arguments;
    va_start(arguments, format);
    status.cause_.vset(format, arguments);
    va_end(arguments);
    return status;
}

Status fail_errno(int number, const char* operation, const char* subject, DAT_RETURN_SUBTYPE resource) {
    return fail(code_of_errno(number, resource), "%s failed on %s: %s%s", operation, subject, describe_errno(number),
                number == EMFILE ? " (raise ulimit -n)" : "");
}

void Explanation::set(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vset(format, arguments);
    va_end(arguments);
}

void Explanation::vset(const char* format, va_list arguments) {
    if (!*this) std::vsnprintf(text_.data(), text_.size(), format, arguments);
}

Status Explanation::take_from(Status status) {
    if (status.has_cause()) set("%s", status.cause_.text());
    status.cause_.clear();
    return status;
}

}  // namespace dapl
