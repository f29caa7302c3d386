#include "dat/datctl/measure.h"

#include <algorithm>
#include <vector>

#include "dat/datctl/rate_search.h"

namespace datctl {

using Clock = std::chrono::steady_clock;

Latency measure_latency(Client& client, Operation operation, uint32_t size, std::chrono::duration<double> duration) {
    constexpr size_t max_samples = 1'000'000;
    for (int warm_up = 0; warm_up < 4; ++warm_up) {
        client.keep_alive();
        client.round_trip(operation, size);
    }

    std::vector<float> samples;
    samples.reserve(max_samples);
    const auto start = Clock::now();
    for (auto before = start; samples.size() < max_samples && (samples.empty() || before - start < duration);) {
        client.round_trip(operation, size);
        const auto after = Clock::now();
        samples.push_back(std::chrono::duration<float, std::micro>{after - before}.count());
        before = after;
    }
    std::sort(samples.begin(), samples.end());
    const double share = operation == Operation::send ? 0.5 : 1;
    return {samples[samples.size() / 2] * share, samples[samples.size() * 99 / 100] * share};
}

double measure_rate(Client& client, Operation operation, uint32_t size, std::chrono::duration<double> duration) {
    return rate_of(
        [&](uint64_t count) {
            client.keep_alive();
            const auto start = Clock::now();
            client.stream(operation, size, count);
            return std::chrono::duration<double>{Clock::now() - start};
        },
        duration);
}

}  // namespace datctl
