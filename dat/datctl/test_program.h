// Runs the installed test program, which has the conformance suite and the mix.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace datctl {

struct TestResult {
    std::string name;
    std::string outcome;  ///< One of the last three words of dat/common/selftest.h.
    std::string why;
};

/// Runs the tests that match a filter of GoogleTest's, up to the first that fails, crashes or hangs.
std::vector<TestResult> run_tests(const std::string& adapter, const std::string& filter, uint64_t seed);

}  // namespace datctl
