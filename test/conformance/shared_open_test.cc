// The opens of one adapter share their objects. test/differential compares the ordinary uses with the reference's.
#include <thread>

#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test {
namespace {

struct SharedOpens : testing::Test {
    /// An EP of the second open that has the first one's PZ and EVDs.
    [[nodiscard]] DAT_EP_HANDLE borrowing_ep() const {
        DAT_EP_HANDLE ep = nullptr;
        must(dat_ep_create(second.ia, first.pz, first.receives, first.requests, first.connections, nullptr, &ep));
        return ep;
    }

    Setting sharing{"DAPL_SHARED_OPENS", "1"};
    Node first;
    Node second;
};

TEST_F(SharedOpens, HaveOneServiceThreadAndOneAddress) {
    const Node third;
    EXPECT_TRUE(eventually([] { return service_threads() == 1; }));
    EXPECT_EQ(third.limits.ia_address_ptr, first.limits.ia_address_ptr);
    EXPECT_NE(third.ia, first.ia);
    EXPECT_NE(third.async_events, first.async_events);
}

TEST_F(SharedOpens, AreApartWithTheSettingOff) {
    const Setting apart{"DAPL_SHARED_OPENS", "0"};
    const Node third;
    DAT_EP_HANDLE ep = nullptr;
    EXPECT_DAT(dat_ep_create(third.ia, first.pz, nullptr, nullptr, nullptr, nullptr, &ep), DAT_INVALID_HANDLE,
               DAT_INVALID_HANDLE_PZ);
}

TEST_F(SharedOpens, CnoServesTheEvdsOfAnAdapterThatIsApartUntilItIsFreed) {
    const Setting apart{"DAPL_SHARED_OPENS", "0"};
    Node third;
    DAT_CNO_HANDLE cno = nullptr;
    must(dat_cno_create(first.ia, {}, &cno));
    must(dat_evd_modify_cno(third.receives, cno));
    connect(second, second.ep, third, third.ep);
    for (int round = 0; round < 3; ++round) {
        must(receive(third.ep, third.buffer(8).local()));
        must(send(second.ep, second.buffer(8).local()));
        DAT_EVD_HANDLE triggered = nullptr;
        must(dat_cno_wait(cno, patience, &triggered));
        EXPECT_EQ(triggered, third.receives);
        expect_success(third.receives);
        expect_success(second.requests);
    }
    must(dat_cno_free(cno));
    expect_message_passes(second, second.ep, third, third.ep);
}

TEST_F(SharedOpens, CloseFreesOnlyItsOwnObjects) {
    connect(first, first.ep, second, second.ep);
    DAT_EP_HANDLE closed_ep = first.ep;
    first.close();
    EXPECT_DAT(dat_ep_free(closed_ep), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    expect_event(second.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    Node third;
    expect_working_connection(third, second);
}

TEST_F(SharedOpens, ObjectsThatAnotherOpenUsesOutliveAnAbruptClose) {
    DAT_EP_HANDLE ep = borrowing_ep();
    Buffer& source = second.buffer(pattern(300), all_rights, first.pz);
    Buffer& inbox = second.buffer(300);
    second.start_connect(ep, second);
    must(dat_cr_accept(second.next_request(), second.ep, 0, nullptr));
    for (const Node* node : {&first, &second}) expect_event(node->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    first.close();

    must(receive(second.ep, inbox.local()));
    must(send(ep, source.local()));
    expect_success(first.requests);
    expect_success(second.receives);
    EXPECT_EQ(inbox.bytes, source.bytes);
    second.close();
    EXPECT_DAT(dat_pz_free(first.pz), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_PZ);
}

TEST_F(SharedOpens, GiveEverythingBackInEitherOrder) {
    first.close();
    second.close();
    const size_t descriptors = open_descriptors();
    const size_t threads = service_threads();
    for (const bool lender_goes_first : {true, false}) {
        Node lender;
        Node borrower;
        DAT_EP_HANDLE ep = nullptr;
        must(dat_ep_create(borrower.ia, lender.pz, lender.receives, lender.requests, nullptr, nullptr, &ep));
        (lender_goes_first ? lender : borrower).close();
    }
    EXPECT_EQ(open_descriptors(), descriptors);
    EXPECT_TRUE(eventually([&] { return service_threads() <= threads; }));
}

TEST_F(SharedOpens, WorkAndLeaveNothingWhileTheyComeAndGoOnManyThreads) {
    second.close();
    first.close();
    EXPECT_TRUE(eventually([] { return service_threads() == 0; }));
    const size_t descriptors = open_descriptors();
    {
        std::array<std::jthread, 4> threads;
        for (std::jthread& each : threads) {
            each = std::jthread{[] {
                for (int round = 0; round < 5; ++round) {
                    Node node;
                    DAT_EP_HANDLE far = node.make_ep();
                    connect(node, node.ep, node, far);
                    expect_message_passes(node, node.ep, node, far);
                }
            }};
        }
    }
    EXPECT_TRUE(eventually([&] { return service_threads() == 0 && open_descriptors() == descriptors; }));
}

}  // namespace
}  // namespace test
