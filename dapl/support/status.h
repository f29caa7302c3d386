// The result of an operation. A failure may own its cause, which is logged when the result goes, unless it has been
// taken by then for a line that says more. So each cause is told once, and none is lost.
#pragma once

#include <array>
#include <utility>

#include "dapl/support/scope.h"
#include "dat/common/log.h"
#include "dat/common/result_code.h"

namespace dapl {

using dat::describe_errno;
using dat::error;
using dat::invalid_argument;
using dat::Level;
using dat::log;

class Status;

/// Why something has failed, and the likely fix. It allocates nothing.
class Explanation {
public:
    Explanation() { clear(); }  // NOLINT(cppcoreguidelines-pro-type-member-init): the text ends at its first NUL.

    explicit operator bool() const { return text_[0] != '\0'; }
    [[nodiscard]] const char* text() const { return text_.data(); }

    /// The first cause stays.
    [[gnu::cold, gnu::format(printf, 2, 3)]] void set(const char* format, ...);
    [[gnu::format(printf, 2, 0)]] void vset(const char* format, va_list arguments);
    void clear() { text_[0] = '\0'; }
    /// Sets the cause of a failure, and returns the result without it.
    Status take_from(Status status);

private:
    std::array<char, 384> text_;
};

class [[nodiscard]] Status {
public:
    Status(DAT_RETURN code) : code_{code} {}  // NOLINT(google-explicit-constructor)
    Status(Status&& other) noexcept : code_{other.code_} {
        if (other.has_cause()) cause_ = std::exchange(other.cause_, {});
    }
    ~Status() {
        if (has_cause()) [[unlikely]]
            log(Level::error, "%s", cause_.text());
    }

    static Status ok() { return DAT_SUCCESS; }
    explicit operator bool() const { return code_ == DAT_SUCCESS; }
    [[nodiscard]] DAT_RETURN code() const { return code_; }
    [[nodiscard]] bool is(DAT_RETURN_TYPE type) const { return DAT_GET_TYPE(code_) == type; }

private:
    friend class Explanation;
    friend Status fail(DAT_RETURN code, const char* format, ...);

    [[nodiscard]] bool has_cause() const { return code_ != DAT_SUCCESS && cause_; }

    DAT_RETURN code_;
    Explanation cause_;
};

constexpr DAT_RETURN invalid_handle(DAT_RETURN_SUBTYPE which) { return error(DAT_INVALID_HANDLE, which); }
constexpr DAT_RETURN invalid_state(DAT_RETURN_SUBTYPE which) { return error(DAT_INVALID_STATE, which); }
constexpr DAT_RETURN out_of(DAT_RETURN_SUBTYPE resource) { return error(DAT_INSUFFICIENT_RESOURCES, resource); }
inline constexpr DAT_RETURN not_supported = error(DAT_MODEL_NOT_SUPPORTED);

/// A failure with its cause.
[[gnu::cold, gnu::format(printf, 2, 3)]] Status fail(DAT_RETURN code, const char* format, ...);

/// The DAT error nearest to `number`, with the cause "<operation> failed on <subject>: <reason>".
[[gnu::cold]] Status fail_errno(int number, const char* operation, const char* subject,
                                DAT_RETURN_SUBTYPE resource = DAT_RESOURCE_DEVICE);

}  // namespace dapl

/// Returns from the enclosing function if `call` fails.
#define DAPL_TRY(call)                                          \
    do {                                                        \
        if (::dapl::Status tried = (call); !tried) [[unlikely]] \
            return tried;                                       \
    } while (false)
