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

}  // namespace
}  // namespace test
