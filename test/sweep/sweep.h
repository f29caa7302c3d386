// Runs a scenario again and again, with its first call failing, then its second, and so on, until it gets
// through with none failing. It knows neither version of the API.
#pragma once

#include <chrono>
#include <functional>

#include "test/sweep/injection.h"

namespace test::faults {

/// Ends a scenario that has met a proper error.
struct GaveUp {};

/// Each call fails once, and then from there on. Every run must give back all that it took.
void sweep(const std::function<void()>& scenario);
/// A scenario calls this once its stage is set.
void begin();

/// Gives up, which a run may do only after a failure.
[[noreturn]] void give_up(const char* what, uint32_t code);
/// Gives up unless the result is success, and throws unless it is a proper DAT error.
void check(uint32_t result);

template <class Call>
uint32_t attempt(Call call) {
    const InLibrary in_library;
    return call();
}
#define ATTEMPT(call) ::test::faults::attempt([&] { return call; })
#define STEP(call) ::test::faults::check(ATTEMPT(call))

/// Calls `has_come()` until it is true. Nothing can be learnt while every call fails, so that ends after a
/// moment. What was awaited must then come all the same, or this throws.
void await(const std::function<bool()>& has_come);

}  // namespace test::faults
