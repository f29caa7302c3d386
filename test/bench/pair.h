// Two processes, each pinned to a processor, and the timing that they agree on.
#pragma once

#include <sched.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "test/support/process.h"

namespace test {

using Seconds = std::chrono::duration<double>;

/// One of the two processes.
struct Side {
    bool is_first;
    const Pipe& inbox;
    const Pipe& outbox;

    template <class T>
    [[nodiscard]] T swap(const T& value) const {
        outbox.put(value);
        return inbox.take<T>();
    }

    /// Both sides call `rounds(count)` with the same counts. Returns the seconds for one round of the last.
    template <class Rounds>
    [[nodiscard]] double time(Rounds rounds) const {
        const char* seconds = std::getenv("BENCH_SECONDS");
        const double long_enough = seconds != nullptr ? std::stod(seconds) : 0.1;
        const auto seconds_for = [&](uint64_t count) {
            const auto start = std::chrono::steady_clock::now();
            rounds(count);
            const double own = Seconds{std::chrono::steady_clock::now() - start}.count();
            const double theirs = swap(own);
            return is_first ? own : theirs;
        };
        uint64_t count = 64;
        while (seconds_for(count) < long_enough / 2) count *= 2;
        // The run that ended the search was picked for being slow, so another is timed.
        return seconds_for(2 * count) / static_cast<double>(2 * count);
    }
};

/// Pins this thread.
inline void pin_to(int processor) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(processor, &set);
    require(sched_setaffinity(0, sizeof set, &set) == 0, "there are two processors");
}

/// Returns what the first side's `work(side)` gives.
template <class Work>
double on_two_processors(Work work) {
    const auto run = [&](const Side& side) {
        pin_to(side.is_first ? 0 : 1);
        return work(side);
    };
    const Pipe there;
    const Pipe back;
    const Child second{[&] { run({false, there, back}); }};
    return run({true, back, there});
}

// Threads of one process, in seconds a message. Of two threads, the slower counts.
double loop_in_one_thread(size_t size, bool is_worker);
double loop_in_two_threads(size_t size, bool shares_ia);

// What the machine can do with no library, in seconds a round.
double pass_cache_line();
double copy_memory(size_t size);
double copy_between_processes(size_t size);
double pass_word_by_system_call();
double pass_by_socket(size_t size, bool sleeps);

}  // namespace test
