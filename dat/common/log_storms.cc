#include "dat/common/log_storms.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <string_view>

namespace dat {
namespace {

using Clock = std::chrono::steady_clock;

/// So many like messages are written in a period. The rest are counted, until a whole period has had none.
constexpr unsigned max_written = 10;
constexpr std::chrono::seconds period{10};

struct Storm {
    size_t likeness{};
    Clock::time_point period_ends;
    unsigned written{};  ///< 0 in a vacant entry.
    unsigned left_out{};
    std::array<char, 768> newest{};
};

constinit std::array<Storm, 16> storms{};
/// The process whose messages those are. A forked child starts afresh.
constinit pid_t counting_process{};
/// The process whose thread is using the table, or 0. So a child can take the lock that it was forked under.
constinit std::atomic<pid_t> holder{};

template <class Body>
void with_table(Body body) {
    const pid_t self = getpid();
    while (holder.exchange(self, std::memory_order_acquire) == self) sched_yield();
    if (counting_process != self) storms = {};
    counting_process = self;
    body(Clock::now());
    holder.store(0, std::memory_order_release);
}

/// A hash of the words that have no digit.
size_t likeness_of(std::string_view message) {
    size_t hash = 0;
    while (!message.empty()) {
        const std::string_view word = message.substr(0, message.find(' '));
        if (word.find_first_of("0123456789") == std::string_view::npos)
            hash = hash * 31 + std::hash<std::string_view>{}(word);
        message.remove_prefix(std::min(word.size() + 1, message.size()));
    }
    return hash;
}

using Summary = std::array<char, 896>;

/// Ends the period of one storm that has left messages out. Returns false if there is none.
bool take_summary(Storms which, Summary& summary) {
    bool has_any = false;
    with_table([&](Clock::time_point now) {
        for (Storm& storm : storms) {
            if (storm.written == 0 || (which == Storms::due && now < storm.period_ends)) continue;
            has_any = storm.left_out > 0;
            if (!has_any || which == Storms::all) storm.written = 0;
            if (!has_any) continue;
            std::snprintf(summary.data(), summary.size(), "%u more like this (DAPL_LOG=info shows each): %s",
                          storm.left_out, storm.newest.data());
            storm.left_out = 0;
            storm.period_ends = now + period;
            return;
        }
    });
    return has_any;
}

}  // namespace

void sum_up(Storms which, WriteSummary write) {
    // A write may block, so none is made under the lock.
    for (Summary summary; take_summary(which, summary);) write(summary.data());
}

bool joins_storm(const char* message, WriteSummary write) {
    sum_up(Storms::due, write);
    const size_t likeness = likeness_of(message);
    bool is_left_out = false;
    with_table([&](Clock::time_point now) {
        auto* storm = std::ranges::find_if(
            storms, [&](const Storm& each) { return each.written > 0 && each.likeness == likeness; });
        if (storm == storms.end()) {
            storm =
                std::ranges::min_element(storms, {}, [](const Storm& each) { return each.written + each.left_out; });
            if (storm->left_out > 0) return;
            *storm = {.likeness = likeness, .period_ends = now + period};
        }
        is_left_out = storm->written == max_written;
        if (is_left_out) {
            ++storm->left_out;
            std::snprintf(storm->newest.data(), storm->newest.size(), "%s", message);
        } else {
            ++storm->written;
        }
    });
    return is_left_out;
}

}  // namespace dat
