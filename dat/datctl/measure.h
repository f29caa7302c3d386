// Timing, for the commands that report speed.
#pragma once

#include <chrono>

#include "dat/datctl/client.h"

namespace datctl {

struct Latency {
    double median_us{};
    double p99_us{};
};

/// For a send it is half of a round trip. For a write or a read, the time until it completes.
Latency measure_latency(Client& client, Operation operation, uint32_t size, std::chrono::duration<double> duration);
/// Operations a second.
double measure_rate(Client& client, Operation operation, uint32_t size, std::chrono::duration<double> duration);

}  // namespace datctl
