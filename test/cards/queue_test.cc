// Queues and memory, where the drivers of real cards have rules of their own.
#include <sys/mman.h>

#include <future>

#include "test/cards/fixtures.h"

namespace test {
namespace {

using Queues = OnTestDevice;

TEST_F(Queues, DispatcherThatCannotBeResizedKeepsOnlyTheCqsThatAreInUse) {
    Node node{"cxgb4"};
    const int before = device::live("CQ");
    DAT_EP_ATTR attributes = node.defaults();
    attributes.max_recv_dtos = 500;
    must(dat_evd_resize(node.receives, 1000));
    std::vector<DAT_EP_HANDLE> eps(256);
    for (DAT_EP_HANDLE& ep : eps) ep = node.make_ep(&attributes);
    EXPECT_LE(device::live("CQ"), before + 16);

    for (DAT_EP_HANDLE ep : eps) must(dat_ep_free(ep));
    must(dat_ep_free(node.ep));
    for (DAT_EVD_HANDLE evd : {node.receives, node.requests}) EXPECT_TRUE(stays_empty(evd));
    EXPECT_EQ(device::live("CQ"), before);
}

TEST_F(Queues, WaiterIsWokenFromACqThatWasAddedWhileItSlept) {
    Node client{"cxgb4"};
    Node server{"cxgb4"};
    DAT_EP_ATTR attributes = server.defaults();
    attributes.max_recv_dtos = 5000;
    auto arrived = std::async(std::launch::async, [&] { return expect_success(server.receives).ep_handle; });
    DAT_EVENT probe{};
    ASSERT_TRUE(
        eventually([&] { return DAT_GET_TYPE(dat_evd_dequeue(server.receives, &probe)) == DAT_INVALID_STATE; }));

    DAT_EP_HANDLE deep = server.make_ep(&attributes);
    connect(client, client.ep, server, deep);
    must(receive(deep, server.buffer(8).local()));
    must(send(client.ep, client.buffer(8).local()));
    EXPECT_EQ(arrived.wait_for(std::chrono::microseconds{patience / 2}), std::future_status::ready);
    EXPECT_EQ(arrived.get(), deep);
}

TEST_F(Queues, SendQueueOnMlx5IsNoLargerThanItsDepthNeeds) {
    const Setting no_inline_data{"DAPL_MAX_INLINE", "0"};
    const Node node{"mlx5"};
    DAT_EP_ATTR attributes{};
    attributes.max_request_dtos = 256;
    attributes.max_request_iov = 4;
    static_cast<void>(node.make_ep(&attributes));
    EXPECT_EQ(device::newest_queue_pair().send_queue_bytes, 256U * 256);
}

TEST_F(Queues, RdmaSegmentCountsAreGrantedWhereTheyFitAndNeverCostAnEndpoint) {
    const Node node{"mlx5"};
    DAT_EP_ATTR attributes{};
    attributes.max_request_iov = 1;
    attributes.max_rdma_read_iov = attributes.max_rdma_write_iov = node.limits.max_iov_segments_per_dto;
    for (const auto& [depth, segments] : {std::pair{16, 30U}, {4096, 1U}, {8192, 1U}}) {
        attributes.max_request_dtos = depth;
        static_cast<void>(node.make_ep(&attributes));
        EXPECT_EQ(device::newest_queue_pair().attributes.cap.max_send_sge, segments) << depth;
    }
}

TEST_F(Queues, SendQueueThatACardCannotMakeIsRefusedWithItsSize) {
    const Node node{"mlx5"};
    DAT_EP_ATTR attributes{};
    attributes.max_request_dtos = 20'000;
    const std::string log = log_of([&] { EXPECT_ANY_THROW(static_cast<void>(node.make_ep(&attributes))); });
    EXPECT_TRUE(contains(log, "ibv_create_qp (20000 requests")) << log;
}

TEST_F(Queues, CardThatRefusesTwoHundredInlineBytesInSilenceStillGetsSixtyFour) {
    Node client{"bnxt_re"};
    Node server{"bnxt_re"};
    EXPECT_EQ(device::newest_queue_pair().attributes.cap.max_inline_data, 64U);
    expect_working_connection(client, server);
}

TEST_F(Queues, DriverThatGivesNoReasonIsReportedAsOutOfResources) {
    const Node node{"test-iwarp"};
    DAT_EVD_HANDLE evd = nullptr;
    const std::string log = log_of([&] {
        errno = EDOM;
        EXPECT_DAT(dat_evd_create(node.ia, node.limits.max_evd_qlen, nullptr, DAT_EVD_DTO_FLAG, &evd),
                   DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEVD);
    });
    EXPECT_TRUE(contains(log, "ibv_create_cq failed on iwarp0, whose driver gives no reason")) << log;
}

TEST_F(Queues, CardThatGrantsNoInlineDataIsSentNone) {
    Node client{"test-roce"};
    Node server{"test-roce"};
    connect(client, client.ep, server, server.ep);
    must(write(client.ep, client.buffer(8).local(), server.buffer(8).remote()));
    expect_success(client.requests);
}

TEST_F(Queues, WindowsThatOnlyTheKernelHasAreNotOffered) {
    for (const char* adapter : {"cxgb4", "bnxt_re-cma"}) EXPECT_EQ(Node{adapter}.limits.max_rmrs, 0) << adapter;
    EXPECT_GT(Node{"mlx5"}.limits.max_rmrs, 0);
}

TEST_F(Queues, SmallMessageReachesAZeroBasedRegionThroughTheCqe) {
    Node client{"mlx5"};
    Node server{"mlx5"};
    DAT_SRQ_ATTR attributes{2, 2, 0};
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
    DAT_EP_HANDLE sender = client.make_ep();
    connect(client, client.ep, server, server.ep);
    connect(client, sender, server, server.make_ep(nullptr, srq));

    auto* page = static_cast<uint8_t*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    DAT_LMR_HANDLE lmr = nullptr;
    DAT_LMR_CONTEXT key = 0;
    must(dat_lmr_create(server.ia, DAT_MEM_TYPE_VIRTUAL, {page}, 4096, server.pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_ZB,
                        &lmr, &key, nullptr, nullptr, nullptr));
    for (const size_t size : {24, 1000}) {
        for (const bool is_shared : {false, true}) {
            std::fill_n(page, 4096, 0);
            Buffer& head = server.buffer(8);
            std::array<DAT_LMR_TRIPLET, 2> segments{head.local(), {100, 2000, key}};
            must(is_shared ? dat_srq_post_recv(srq, 2, segments.data(), {})
                           : dat_ep_post_recv(server.ep, 2, segments.data(), {}, plain));
            const Buffer& message = client.buffer(pattern(size));
            must(send(is_shared ? sender : client.ep, message.local()));
            expect_success(server.receives);
            EXPECT_EQ(head.bytes, pattern(8));
            EXPECT_TRUE(std::equal(message.bytes.begin() + 8, message.bytes.end(), page + 100)) << size;
        }
    }
    const int regions = device::live("MR");
    must(dat_lmr_free(lmr));
    EXPECT_EQ(device::live("MR"), regions - 2);
    munmap(page, 4096);
}

TEST_F(Queues, FailureNamesTheVendorsError) {
    Node client{"mlx5"};
    Node server{"mlx5"};
    connect(client, client.ep, server, server.ep);
    const std::string log = log_of([&] {
        must(write(client.ep, client.buffer(8).local(), server.buffer(4).remote()));
        next_completion(client.requests);
    });
    static_assert(device::vendor_error == 0x81);
    EXPECT_TRUE(contains(log, "(vendor_err 0x81)")) << log;
}

TEST_F(Queues, SharedReceiveThatAFreedEndpointHadTakenComesBack) {
    Node client{"mlx5"};
    Node server{"mlx5"};
    DAT_SRQ_ATTR attributes{1, 1, 0};
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
    DAT_EP_HANDLE taker = server.make_ep(nullptr, srq);
    connect(client, client.ep, server, taker);
    DAT_LMR_TRIPLET inbox = server.buffer(100).local();
    must(dat_srq_post_recv(srq, 1, &inbox, cookie(7)));

    device::set({.work_time = {}, .flush_time = 2ms, .messages_stall = true});
    must(send(client.ep, client.buffer(100).local()));
    must(dat_ep_free(taker));
    const auto flushed = next_completion(server.receives);
    EXPECT_EQ(std::pair(flushed.status, flushed.user_cookie.as_64), std::pair(DAT_DTO_ERR_FLUSHED, 7UL));
    EXPECT_DAT(dat_srq_post_recv(srq, 1, &inbox, {}), DAT_SUCCESS);
}

/// A thousand connections, whose server has a receive posted on each and a short EVD for them all.
struct NoFlushComes : OnTestDevice, testing::WithParamInterface<const char*> {
    static constexpr int count = 1000;

    NoFlushComes() {
        server.receives = server.make_evd(DAT_EVD_DTO_FLAG, 8);
        server.connections = server.make_evd(DAT_EVD_CONNECTION_FLAG, count);
        const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
        for (int index = 0; index < count; ++index) {
            DAT_EP_HANDLE passive = server.make_ep();
            connect(client, senders.emplace_back(client.make_ep()), server, passive);
            for (int posted = 0; posted < 2; ++posted) must(receive(passive, inbox));
        }
    }

    /// The event shows that the service thread has begun to break the connections.
    void expect_quick_close_after(DAT_EVENT_NUMBER fault, Clock::time_point start) {
        expect_event(server.async_events, fault);
        must(dat_ia_close(std::exchange(server.ia, nullptr), DAT_CLOSE_ABRUPT_FLAG));
        const std::chrono::duration<double> taken = Clock::now() - start;
        std::cout << "from the fault to the end of the close: " << taken.count() << " s\n";
        EXPECT_LT(taken, 1s);
    }

    const Setting quiet{"DAPL_LOG", "silent"};
    Node client{GetParam()};
    Node server{GetParam()};
    std::vector<DAT_EP_HANDLE> senders;
};

TEST_P(NoFlushComes, AfterAnOverrunAndTheCloseIsQuick) {
    const DAT_LMR_TRIPLET message = client.buffer(8).local();
    device::set({.work_time = {}});
    const auto start = Clock::now();
    for (DAT_EP_HANDLE ep : std::span{senders}.first(200)) must(send(ep, message, 0, DAT_COMPLETION_SUPPRESS_FLAG));
    expect_quick_close_after(DAT_ASYNC_ERROR_EVD_OVERFLOW, start);
}

TEST_P(NoFlushComes, FromALostDeviceAndTheCloseIsQuick) {
    const auto start = Clock::now();
    device::raise(IBV_EVENT_DEVICE_FATAL);
    expect_quick_close_after(DAT_ASYNC_ERROR_IA_CATASTROPHIC, start);
}

TEST_P(NoFlushComes, FromALostDeviceAndEveryReceiveIsFlushedAllTheSame) {
    device::raise(IBV_EVENT_DEVICE_FATAL);
    for (int index = 0; index < 2 * count; ++index)
        ASSERT_EQ(next_completion(server.receives).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_TRUE(stays_empty(server.receives));
}

INSTANTIATE_TEST_SUITE_P(Each, NoFlushComes, testing::Values("mlx5", "mlx5-cma", "mlx5-ucm"));

}  // namespace
}  // namespace test
