// Makes this process's TCP behave as it does when thousands of ranks start at once. A program that links
// with it must export its connect() and accept4().
#pragma once

#include <atomic>

namespace test::overload {

/// So many of the next connects end in ETIMEDOUT.
extern std::atomic<int> connects_to_time_out;
/// So many of the next connections are reset by their server's kernel.
extern std::atomic<int> accepts_to_reset;
/// If not 0, so is one in every this many, starting with the first.
extern std::atomic<int> reset_interval;
extern std::atomic<int> resets;

}  // namespace test::overload
