// Posts and polls do not wait for another thread's slow calls into the device.
#include <thread>

#include "test/cards/fixtures.h"

namespace test {
namespace {

std::atomic<int> messages;
std::atomic<int> control_calls;
std::atomic<int> stalled_calls;

/// A control call does not return before 20 more messages have passed, or the tests' patience has run out.
void await_messages() {
    const int before = messages;
    ++control_calls;
    if (stalled_calls == 0 && !eventually([&] { return messages >= before + 20; })) ++stalled_calls;
}

struct SlowControl : OnTestDevice, testing::WithParamInterface<const char*> {};

TEST_P(SlowControl, HoldsUpNoPostOrPollOfAnotherThread) {
    Node client{GetParam()};
    Node server{GetParam()};
    connect(client, client.ep, server, server.ep);
    const std::jthread talker{[ends = std::pair{client.ep, server.ep},
                               evds = std::array{client.requests, server.receives}, from = client.buffer(8).local(),
                               to = server.buffer(8).local()](const std::stop_token& stop) {
        for (DAT_EVENT event{}; !stop.stop_requested(); ++messages) {
            must(receive(ends.second, to));
            must(send(ends.first, from));
            for (DAT_EVD_HANDLE evd : evds) {
                while (dat_evd_dequeue(evd, &event) != DAT_SUCCESS) std::this_thread::yield();
            }
        }
    }};

    control_calls = stalled_calls = 0;
    device::set({.control_time = 10ms});
    device::in_control_call = await_messages;
    constexpr int connections = 3;
    for (int count = 0; count < connections; ++count) {
        // These EPs have the talker's EVDs too.
        const std::array eps{client.make_ep(), server.make_ep()};
        connect(client, eps[0], server, eps[1]);
        must(dat_lmr_free(client.buffer(8).lmr));
        for (DAT_EP_HANDLE ep : eps) must(dat_ep_free(ep));
        for (const Node* node : {&client, &server}) next_event(node->connections);
    }
    // A bind on the talker's own EP makes a window, and frees the last.
    DAT_RMR_HANDLE rmr = nullptr;
    if (dat_rmr_create_for_ep(server.pz, &rmr) == DAT_SUCCESS) {
        const Buffer& region = server.buffer(8);
        const DAT_LMR_TRIPLET range = region.local();
        must(dat_rmr_bind(rmr, region.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, server.ep, {}, plain,
                          nullptr));
    }
    device::in_control_call = [] {};
    device::set({});
    // Each QP is created, modified at least twice and destroyed.
    EXPECT_GE(control_calls, connections * 8);
    EXPECT_EQ(stalled_calls, 0);
}

INSTANTIATE_TEST_SUITE_P(On, SlowControl, testing::Values("test-cma", "test-scm", "test-ucm", "cxgb4"));

}  // namespace
}  // namespace test
