// The result of an operation, and the ways to report one that failed.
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

class [[nodiscard]] Status {
public:
    constexpr Status() = default;
    constexpr Status(DAT_RETURN code) : code_{code} {}  // NOLINT(google-explicit-constructor)

    static constexpr Status ok() { return {}; }
    constexpr explicit operator bool() const { return code_ == DAT_SUCCESS; }
    [[nodiscard]] constexpr DAT_RETURN code() const { return code_; }
    [[nodiscard]] constexpr bool is(DAT_RETURN_TYPE type) const { return DAT_GET_TYPE(code_) == type; }

private:
    DAT_RETURN code_ = DAT_SUCCESS;
};

constexpr DAT_RETURN invalid_handle(DAT_RETURN_SUBTYPE which) { return error(DAT_INVALID_HANDLE, which); }
constexpr DAT_RETURN invalid_state(DAT_RETURN_SUBTYPE which) { return error(DAT_INVALID_STATE, which); }
constexpr DAT_RETURN out_of(DAT_RETURN_SUBTYPE resource) { return error(DAT_INSUFFICIENT_RESOURCES, resource); }
inline constexpr DAT_RETURN not_supported = error(DAT_MODEL_NOT_SUPPORTED);

/// Logs why an operation failed, and returns `code`.
[[gnu::cold, gnu::format(printf, 2, 3)]] Status fail(DAT_RETURN code, const char* format, ...);

/// Logs "<operation> failed on <subject>: <reason>", and returns the DAT error nearest to `number`.
[[gnu::cold]] Status fail_errno(int number, const char* operation, const char* subject,
                                DAT_RETURN_SUBTYPE resource = DAT_RESOURCE_DEVICE);

/// Why something has failed, and the likely fix, kept for the one line that reports it.
class Explanation {
public:
    explicit operator bool() const { return text_[0] != '\0'; }
    [[nodiscard]] const char* text() const { return text_.data(); }

    /// The first cause stays.
    [[gnu::cold, gnu::format(printf, 2, 3)]] void set(const char* format, ...);
    void clear() { text_[0] = '\0'; }

    /// While the result lives, each failure of this thread replaces the cause, and is not logged.
    [[nodiscard]] auto hold_failures() {
        return AtExit{[outer = std::exchange(holder, this)] { holder = outer; }};
    }
    /// Runs `body`. If that fails, what it would have logged is set as the cause.
    template <class Body>
    Status take_from(Body body) {
        Explanation held;
        const auto holding = held.hold_failures();
        const Status status = body();
        if (held && status) log(Level::error, "%s", held.text());
        if (held && !status) set("%s", held.text());
        return status;
    }

private:
    friend Status fail(DAT_RETURN code, const char* format, ...);
    static inline thread_local Explanation* holder;

    std::array<char, 384> text_{};
};

}  // namespace dapl

/// Returns from the enclosing function if `call` fails.
#define DAPL_TRY(call)                                                \
    do {                                                              \
        if (const ::dapl::Status tried = (call); !tried) [[unlikely]] \
            return tried;                                             \
    } while (false)
