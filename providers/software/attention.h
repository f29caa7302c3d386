// Tells a consumer that keeps polling from one that polls for a moment and then watches its memory.
//
// While a consumer polls, the service thread looks in only at each tick, and the second kind would wait
// that long for every message. It gives itself away when a tick finds work after few polled events.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace dapl::software {

/// How late data can land when a consumer stops polling without a word.
inline constexpr std::chrono::milliseconds tick_interval{1};

class Attention {
public:
    void count_polled(uint32_t events) { polled_ += events; }

    /// Call it at each tick. Returns whether the consumer has polled few events since the last.
    bool polled_few_events() {
        constexpr uint32_t few = 8;
        if (std::exchange(polled_, 0) < few) return true;
        penalty_ = 0;
        return false;
    }

    /// The tick has found work after that. Returns for how many spells the consumer's polls are not to be
    /// relied on: none at first, as it may only have lost its processor, and then twice as many each time.
    uint32_t penalize() {
        constexpr uint32_t most = 256;
        return std::exchange(penalty_, std::clamp(2 * penalty_, 1U, most));
    }

private:
    uint32_t polled_{};
    uint32_t penalty_{};
};

}  // namespace dapl::software
