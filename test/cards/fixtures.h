// What the tests of the card profiles share. The profiles are in test/device/profiles.cc.
#pragma once

#include "test/device/device.h"
#include "test/support/fixtures.h"
#include "test/support/remote.h"
#include "test/support/temporary_conf.h"

namespace test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// It ends with the test device as it found it.
struct OnTestDevice : testing::Test {
    ~OnTestDevice() override {
        EXPECT_TRUE(eventually([] { return device::ledger().empty(); })) << device::ledger();
        device::reset();
    }
};

inline uint64_t counter_of(const Node& node, int counter) {
    DAT_UINT64 value = 0;
    must(dat_ib_query_counters(node.ia, counter, &value, 0));
    return value;
}

}  // namespace test
