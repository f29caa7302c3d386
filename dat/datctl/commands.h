// The commands of datctl. Each returns the program's exit status, or throws a Failure.
#pragma once

#include <cstdint>
#include <string>

namespace datctl {

/// Which side of a test this process is. With neither `serve` nor `to`, it is both.
struct Sides {
    static constexpr uint64_t default_qualifier = 7471;

    std::string adapter;
    bool serve{};
    bool once{};
    std::string to;
    uint64_t qualifier = default_qualifier;
};

int ping(const Sides& sides);

}  // namespace datctl
