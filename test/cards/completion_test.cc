// Completions that a card can deliver, and that no peer of ours brings about on demand.
#include "test/device/device.h"
#include "test/support/fixtures.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

struct Completions : testing::Test {
    /// The server's completion is the device's last.
    void pass_message(DAT_EP_HANDLE from) {
        must(send(from, message, 0, DAT_COMPLETION_SUPPRESS_FLAG));
        expect_success(server.receives);
    }

    Node client{"test-scm"};
    Node server{"test-scm"};
    DAT_LMR_TRIPLET message = client.buffer(8).local();
    DAT_LMR_TRIPLET inbox = server.buffer(8).local();
};

TEST_F(Completions, OfWorkThatIsNoLongerOutstandingAreDropped) {
    connect(client, client.ep, server, server.ep);
    must(receive(server.ep, inbox));
    pass_message(client.ep);
    device::repeat_last_completion();
    EXPECT_TRUE(stays_empty(server.receives));
}

TEST_F(Completions, OfAFreedEndpointAndOfItsProbeHarmNoOtherInItsPlace) {
    connect(client, client.ep, server, server.ep);
    must(receive(server.ep, inbox));
    pass_message(client.ep);
    static ibv_wc stale;
    device::repeat_last_completion([](ibv_wc& completion) { stale = completion; });
    const auto both_are_dropped = [&] {
        device::repeat_last_completion([](ibv_wc& completion) { completion = stale; });
        device::repeat_last_completion([](ibv_wc& completion) {
            completion.wr_id = uint64_t{INT32_MAX} << 32 | stale.wr_id >> 32;  // See WorkTable.
            completion.status = IBV_WC_RETRY_EXC_ERR;
        });
        return stays_empty(server.receives) && stays_empty(server.connections);
    };
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    for (const Node* each : {&client, &server}) expect_event(each->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    must(dat_ep_free(server.ep));
    EXPECT_TRUE(both_are_dropped());

    DAT_EP_HANDLE successor = server.make_ep();
    connect(client, client.make_ep(), server, successor);
    must(receive(successor, inbox));
    EXPECT_TRUE(both_are_dropped());
}

TEST_F(Completions, OfSharedReceivesThatOutliveTheirWorkEndpointOrQueueAreDropped) {
    DAT_SRQ_ATTR attributes{1, 1, 0};
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
    DAT_EP_HANDLE taker = server.make_ep(nullptr, srq);
    connect(client, client.ep, server, taker);
    must(dat_srq_post_recv(srq, 1, &inbox, {}));
    pass_message(client.ep);
    const auto repeat_is_dropped = [&] {
        device::repeat_last_completion();
        return stays_empty(server.receives);
    };
    EXPECT_TRUE(repeat_is_dropped());
    device::repeat_last_completion([](ibv_wc& completion) { ++completion.wr_id; });  // One beyond the SRQ's depth.
    EXPECT_TRUE(stays_empty(server.receives));

    must(dat_ep_free(taker));
    must(dat_srq_post_recv(srq, 1, &inbox, {}));
    EXPECT_TRUE(repeat_is_dropped());

    must(dat_srq_free(srq));
    must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
    must(dat_srq_post_recv(srq, 1, &inbox, {}));
    EXPECT_TRUE(repeat_is_dropped());
    EXPECT_DAT(dat_srq_post_recv(srq, 1, &inbox, {}), DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
}

TEST_F(Completions, OfAMessageWithImmediateDataCarryIt) {
    connect(client, client.ep, server, server.ep);
    must(receive(server.ep, inbox));
    pass_message(client.ep);
    must(receive(server.ep, inbox));
    device::repeat_last_completion([](ibv_wc& completion) {
        ++completion.wr_id;
        completion.wc_flags |= IBV_WC_WITH_IMM;
        completion.imm_data = 7;
    });
    const auto extension = extension_of(expect_event(server.receives, DAT_IB_DTO_EVENT));
    EXPECT_EQ(std::pair(extension.type, extension.val.immed.data), std::pair(DAT_IB_RECV_IMMED_DATA, 7U));
}

TEST_F(Completions, OfSuppressedSendsThatFillTheDevicesQueueAreAwaitedWithoutAMarker) {
    const Setting deepest{"DAPL_WR_MAX", "4"};
    Node small{"test-cma"};
    connect(small, small.ep, small, small.make_ep());
    const DAT_LMR_TRIPLET segment = small.buffer(8).local();
    for (int count = 0; count < 4; ++count) must(send(small.ep, segment, 0, DAT_COMPLETION_SUPPRESS_FLAG));
    must(dat_ep_disconnect(small.ep, DAT_CLOSE_GRACEFUL_FLAG));
    EXPECT_EQ(state_of(small.ep), DAT_EP_STATE_DISCONNECT_PENDING);
    must(dat_ep_disconnect(small.ep, DAT_CLOSE_ABRUPT_FLAG));
    for (int count = 0; count < 4; ++count) EXPECT_EQ(next_completion(small.requests).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_TRUE(stays_empty(small.requests));
}

TEST_F(Completions, OfABindAreAwaitedByAGracefulDisconnect) {
    connect(client, client.ep, server, server.ep);
    DAT_RMR_HANDLE rmr = nullptr;
    must(dat_rmr_create(client.pz, &rmr));
    const Buffer& region = client.buffer(8);
    const DAT_LMR_TRIPLET range = region.local();
    device::set({.work_time = std::chrono::milliseconds{200}});
    must(dat_rmr_bind(rmr, region.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, client.ep, {}, plain, nullptr));
    device::set({});
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    EXPECT_EQ(expect_event(client.requests, DAT_RMR_BIND_COMPLETION_EVENT).event_data.rmr_completion_event_data.status,
              DAT_RMR_BIND_SUCCESS);
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

}  // namespace
}  // namespace test
