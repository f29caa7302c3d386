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

inline void expect_message_passes(Node& from, DAT_EP_HANDLE sender, Node& to, DAT_EP_HANDLE receiver) {
    Buffer& inbox = to.buffer(300);
    must(receive(receiver, inbox.local()));
    must(send(sender, from.buffer(pattern(300)).local()));
    expect_success(from.requests);
    expect_success(to.receives);
    EXPECT_EQ(inbox.bytes, pattern(300));
}

/// Connects two new EPs, and passes a message each way.
inline void expect_working_connection(Node& client, Node& server) {
    DAT_EP_HANDLE active = client.make_ep();
    DAT_EP_HANDLE passive = server.make_ep();
    connect(client, active, server, passive);
    expect_message_passes(client, active, server, passive);
    expect_message_passes(server, passive, client, active);
}

inline uint64_t counter_of(const Node& node, int counter) {
    DAT_UINT64 value = 0;
    must(dat_ib_query_counters(node.ia, counter, &value, 0));
    return value;
}

}  // namespace test
