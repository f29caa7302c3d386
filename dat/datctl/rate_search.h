// Finds how many operations fill a given time, and from that their rate.
#pragma once

#include <chrono>
#include <cstdint>

namespace datctl {

/// `run(count)` carries out that many operations, and returns the time that they took. The result is in operations a
/// second. A stall tends to end the search, so it takes two long runs in a row to end it, and neither is the one that
/// counts.
template <class Run>
double rate_of(Run run, std::chrono::duration<double> duration) {
    uint64_t count = 1;
    for (int long_runs = 0; long_runs < 2;) {
        long_runs = run(count) > duration / 4 ? long_runs + 1 : 0;
        if (long_runs == 0) count *= 2;
    }
    return static_cast<double>(2 * count) / run(2 * count).count();
}

}  // namespace datctl
