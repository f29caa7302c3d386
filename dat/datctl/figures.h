// The results of datctl perf, and the files that they are saved as.
#pragma once

#include <vector>

#include "dat/datctl/measure.h"

namespace datctl {

struct Figure {
    Operation operation;
    uint32_t size;
    Latency latency;
    double rate;

    [[nodiscard]] double megabytes_a_second() const { return rate * size / 1e6; }
};

std::string as_csv(const std::string& adapter, const std::vector<Figure>& figures);
/// Latency and bandwidth by size, on logarithmic axes. There is at least one figure.
std::string as_svg(const std::string& adapter, const std::vector<Figure>& figures);

}  // namespace datctl
