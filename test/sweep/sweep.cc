#include "test/sweep/sweep.h"

#include <gtest/gtest.h>

#include <array>
#include <fstream>
#include <iostream>
#include <thread>

#include "test/device/device.h"
#include "test/support/process.h"

namespace test::faults {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

uint64_t first_to_fail;
bool failure_stays;

struct Holdings {
    size_t descriptors = open_descriptors();
    size_t threads = running_threads();
    long mappings = count_mappings();
    long blocks = live_blocks();

    static long count_mappings() {
        std::ifstream maps{"/proc/self/maps"};
        return std::count(std::istreambuf_iterator<char>{maps}, {}, '\n');
    }
    bool operator==(const Holdings&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Holdings& held) {
    return out << held.descriptors << " descriptors, " << held.threads << " threads, " << held.mappings << " mappings, "
               << held.blocks << " blocks";
}

/// Returns what went wrong.
std::string run(const std::function<void()>& scenario) {
    try {
        scenario();
    } catch (const GaveUp&) {  // NOLINT(bugprone-empty-catch): that is a proper end.
    } catch (const std::exception& failure) {
        stop_failing();
        return failure.what();
    }
    stop_failing();
    eventually([] { return device::ledger().empty(); });  // An iWARP connect that was given up ends after its close.
    return device::ledger();
}

/// libc keeps the stacks of ended threads, each with its thread-local blocks until it is used again.
void reuse_cached_stacks() {
    std::array<std::jthread, 4> threads;
    for (std::jthread& each : threads) each = std::jthread{[] {}};
}

/// A thread that has been joined is listed for a moment longer.
Holdings settled_holdings(size_t threads) {
    const auto have_ended = [&] { return running_threads() <= threads; };
    eventually(have_ended);
    reuse_cached_stacks();
    eventually(have_ended);
    return {};
}

}  // namespace

void begin() { start_failing(first_to_fail, failure_stays); }

void give_up(const char* what, uint32_t code) {
    require(failed_call() != nullptr, std::string{what} + ' ' + std::to_string(code) + " has a cause");
    throw GaveUp{};
}

void check(uint32_t result) {
    if (result == 0) return;
    // The class is DAT_CLASS_ERROR, and the type is one that both versions number alike.
    const uint32_t type = result >> 16 & 0x3FFF;
    require(result >> 30 == 2 && type >= 1 && type <= 0x14, "result " + std::to_string(result) + " is a DAT error");
    give_up("result", result);
}

void await(const std::function<bool()>& has_come) {
    const auto start = Clock::now();
    while (!has_come()) {
        if (Clock::now() - start > 10ms && failed_call() != nullptr) stop_failing();
        require(Clock::now() - start < 10s, "an event comes");
    }
}

void sweep(const std::function<void()>& scenario) {
    const size_t threads = running_threads();
    // What is made once for the life of the process is made here.
    first_to_fail = INT64_MAX;
    ASSERT_EQ(run(scenario), "");
    first_to_fail = 1;
    ASSERT_EQ(run(scenario), "");

    uint64_t points = 0;
    for (const bool stays : {false, true}) {
        failure_stays = stays;
        for (first_to_fail = 1;; ++first_to_fail, ++points) {
            const Holdings before = settled_holdings(threads);
            const std::string problem = run(scenario);
            const Holdings after = settled_holdings(threads);
            const char* call = failed_call();
            ASSERT_TRUE(problem.empty() && after == before)
                << (problem.empty() ? "it kept something" : problem) << ", when call " << first_to_fail << " ("
                << (call != nullptr ? call : "none") << ") failed " << (stays ? "with all after it" : "once")
                << "\nbefore: " << before << "\nafter:  " << after;
            if (call == nullptr) break;
        }
    }
    EXPECT_GT(points, 0U);
    std::cout << points << " failure points\n";
}

}  // namespace test::faults
