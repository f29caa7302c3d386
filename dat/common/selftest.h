// How `datctl selftest` hears from the test program that it starts. The program writes a record to this descriptor as
// each test begins and ends. A record is three strings that each end with a NUL: one of the words below, the test's
// name, and why it has failed or been skipped.
#pragma once

namespace dat::selftest {

/// From the folder of the registry.
inline constexpr const char* program = "dapl-ng/dapl-selftest";
inline constexpr const char* option = "--records";
inline constexpr int descriptor = 3;

inline constexpr const char* started = "started";
inline constexpr const char* passed = "passed";
inline constexpr const char* failed = "failed";
inline constexpr const char* skipped = "skipped";

}  // namespace dat::selftest
