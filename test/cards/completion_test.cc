// Completions that a card can deliver, and that no peer of ours brings about on demand.
#include "test/device/device.h"
#include "test/support/fixtures.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

struct Completions : testing::Test {
    /// Returns the completion of the server's receive.
    device::Delivery pass_message() {
        must(send(client.ep, message, 0, DAT_COMPLETION_SUPPRESS_FLAG));
        expect_success(server.receives);
        return device::last_delivery();
    }

    bool is_dropped(const device::Delivery& delivery) const {
        device::deliver(delivery);
        return stays_empty(server.receives) && stays_empty(server.connections);
    }

    Node client{"test-scm"};
    Node server{"test-scm"};
    DAT_LMR_TRIPLET message = client.buffer(8).local();
    DAT_LMR_TRIPLET inbox = server.buffer(8).local();
};

TEST_F(Completions, OfWorkThatIsNoLongerOutstandingAreDropped) {
    connect(client, client.ep, server, server.ep);
    must(receive(server.ep, inbox));
    EXPECT_TRUE(is_dropped(pass_message()));
}

TEST_F(Completions, OfAFreedEndpointAndOfItsProbeHarmNoOtherInItsPlace) {
    connect(client, client.ep, server, server.ep);
    must(receive(server.ep, inbox));
    const device::Delivery stale = pass_message();
    device::Delivery failed_probe = stale;
    failed_probe.completion.wr_id = uint64_t{INT32_MAX} << 32 | stale.completion.wr_id >> 32;  // See WorkTable.
    failed_probe.completion.status = IBV_WC_RETRY_EXC_ERR;
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    for (const Node* each : {&client, &server}) expect_event(each->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    must(dat_ep_free(server.ep));
    EXPECT_TRUE(is_dropped(stale));
    EXPECT_TRUE(is_dropped(failed_probe));

    DAT_EP_HANDLE successor = server.make_ep();
    connect(client, client.make_ep(), server, successor);
    must(receive(successor, inbox));
    EXPECT_TRUE(is_dropped(stale));
    EXPECT_TRUE(is_dropped(failed_probe));
}

TEST_F(Completions, OfSharedReceivesThatOutliveTheirWorkEndpointOrQueueAreDropped) {
    DAT_SRQ_ATTR attributes{1, 1, 0};
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
    DAT_EP_HANDLE taker = server.make_ep(nullptr, srq);
    connect(client, client.ep, server, taker);
    must(dat_srq_post_recv(srq, 1, &inbox, {}));
    const device::Delivery stale = pass_message();
    device::Delivery beyond_the_depth = stale;
    ++beyond_the_depth.completion.wr_id;
    EXPECT_TRUE(is_dropped(stale));
    EXPECT_TRUE(is_dropped(beyond_the_depth));

    must(dat_ep_free(taker));
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    must(dat_srq_post_recv(srq, 1, &inbox, {}));
    EXPECT_TRUE(is_dropped(stale));

    must(dat_srq_free(srq));
    must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
    must(dat_srq_post_recv(srq, 1, &inbox, {}));
    EXPECT_TRUE(is_dropped(stale));
    EXPECT_DAT(dat_srq_post_recv(srq, 1, &inbox, {}), DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
}

TEST_F(Completions, OfAMessageWithImmediateDataCarryIt) {
    connect(client, client.ep, server, server.ep);
    must(receive(server.ep, inbox));
    device::Delivery next = pass_message();
    must(receive(server.ep, inbox));
    ++next.completion.wr_id;
    next.completion.wc_flags |= IBV_WC_WITH_IMM;
    next.completion.imm_data = 7;
    device::deliver(next);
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
