// Makes the libraries' allocations, system calls, verbs calls and CM calls fail on demand. A program that
// links with this has those functions replaced. Any thread may call it.
#pragma once

#include <cstdint>

namespace test::faults {

/// From now on, call number `first` fails, and with `stays` so does every later one.
void start_failing(uint64_t first, bool stays);
void stop_failing();
/// The name of the first call that has failed since then, or null.
const char* failed_call();

/// Counts a call. Returns the errno that it is to fail with, or 0.
int failure_of(const char* call);

/// The test's own thread meets failures only while it has one of these. The libraries' threads always do.
struct InLibrary {
    InLibrary();
    ~InLibrary();
    InLibrary(const InLibrary&) = delete;
    InLibrary& operator=(const InLibrary&) = delete;
};

/// Blocks from malloc and its kin that have not been freed.
long live_blocks();
/// How many were ever made in this thread, outside the test device.
long own_allocations();

}  // namespace test::faults
