// What a card does not do for us: wait for ARP without holding up the adapter, and notice a dead peer.
#include <thread>

#include "test/cards/fixtures.h"
#include "test/support/live_log.h"

namespace test {
namespace {

/// The parameter is a library.
struct Arp : OnTestDevice, testing::WithParamInterface<std::string> {
    const TemporaryConf conf{conf_line("near", GetParam(), "irdma0 1") + conf_line("far", GetParam(), "bnxt_re0 1") +
                             conf_line("third", GetParam(), "roce0 1")};
    Node client{"near"};
    Node server{"far"};
};

TEST_P(Arp, RequestsThatAreLostAreRepeatedOnBothSides) {
    device::set({.arp_requests_to_lose = 3});
    client.start_connect(client.ep, server);
    DAT_CR_HANDLE request = server.next_request();
    device::set({.arp_requests_to_lose = 3});
    must(dat_cr_accept(request, server.ep, 0, nullptr));
    for (const Node* node : {&client, &server}) expect_event(node->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    expect_message_passes(client, client.ep, server, server.ep);
    EXPECT_GE(device::statistics().lost_arp_requests, 3);
}

TEST_P(Arp, WaitHoldsUpNeitherAdapter) {
    Node third{"third"};
    device::set({.arp_requests_to_lose = 1, .arp_timeout = 60s});
    client.start_connect(client.ep, server);
    ASSERT_TRUE(eventually([] { return device::statistics().lost_arp_requests == 1; }));
    expect_working_connection(third, client);
    Node other_server{"far"};  // It shares the adapter, and has EVDs of its own.
    expect_working_connection(third, other_server);
    EXPECT_TRUE(stays_empty(server.arrivals));

    device::set({});
    accept_next(server);
    expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

TEST_P(Arp, EndpointAndAdapterCanGoDuringTheWait) {
    const size_t threads = running_threads();
    device::set({.arp_requests_to_lose = 1000});
    client.start_connect(client.ep, server);
    ASSERT_TRUE(eventually([] { return device::statistics().lost_arp_requests > 0; }));
    must(dat_ep_free(client.ep));
    client.close();
    server.close();
    EXPECT_TRUE(eventually([&] { return running_threads() <= threads - 2; }));
}

INSTANTIATE_TEST_SUITE_P(Each, Arp, testing::Values("libdaploscm.so.2", "libdaploucm.so.2"));

using ScmArp = OnTestDevice;

TEST_F(ScmArp, PeerThatNeverAnswersIsUnreachableAndTheLogSaysWhy) {
    const Setting tries{"DAPL_CM_ARP_RETRY_COUNT", "3"};
    Node client{"mlx5"};
    Node server{"bnxt_re"};
    client.start_connect(client.ep, server);
    DAT_CR_HANDLE request = server.next_request();
    device::set({.arp_requests_to_lose = 1000});
    const LiveLog log;
    must(dat_cr_accept(request, server.ep, 0, nullptr));
    expect_event(client.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
    EXPECT_EQ(device::statistics().lost_arp_requests, 3);
    EXPECT_TRUE(contains(log.lines().at(0), "its RoCE address does not resolve")) << log.lines().at(0);
}

struct Keepalive : OnTestDevice {
    ~Keepalive() override { device::failure = nullptr; }
    /// From now on, the device counts its posts of requests, and fails them with `Error`.
    template <int Error>
    static void count_posts() {
        posts = 0;
        device::failure = [](const char* call) {
            if (std::string_view{call} != "ibv_post_send") return 0;
            ++posts;
            return Error;
        };
    }

    static inline std::atomic<int> posts;
    const Setting soon{"DAPL_UCM_KEEPALIVE_S", "1"};
    Node client{"test-ucm"};
    Node server{"test-ucm"};
};

TEST_F(Keepalive, IdleConnectionBreaksWhenItsPeerHasDiedThoughNobodyPollsItsRequests) {
    connect(client, client.ep, server, server.ep);
    must(receive(client.ep, client.buffer(8).local()));
    must(write(client.ep, client.buffer(8).local(), server.buffer(8).remote(), 0, DAT_COMPLETION_SUPPRESS_FLAG));
    EXPECT_TRUE(stays_empty(client.connections));
    const LiveLog log;
    device::silence_newest_queue_pair();
    EXPECT_EQ(expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN).event_data.connect_event_data.ep_handle,
              client.ep);
    EXPECT_EQ(next_completion(client.receives).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_TRUE(contains(log.lines().at(0), "keepalive failed: the peer does not answer")) << log.lines().at(0);
}

TEST_F(Keepalive, ProbesOfManyEndpointsMakeNoEventAndOverrunNoCq) {
    DAT_EVD_HANDLE requests = client.make_evd(DAT_EVD_DTO_FLAG, 1);
    constexpr int count = 160;  // More than that CQ holds.
    for (int made = 0; made < count; ++made) {
        DAT_EP_HANDLE ep = nullptr;
        must(dat_ep_create(client.ia, client.pz, client.receives, requests, client.connections, nullptr, &ep));
        connect(client, ep, server, server.make_ep());
    }
    device::silence_newest_queue_pair();  // Its peer is the last in turn.
    const LiveLog unseen;
    expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    for (DAT_EVD_HANDLE evd : {requests, client.connections, client.async_events}) EXPECT_TRUE(stays_empty(evd));
}

TEST_F(Keepalive, ProbeThatTheCardRefusesBreaksNothingAndIsTriedAgain) {
    connect(client, client.ep, server, server.ep);
    const LiveLog unseen;
    count_posts<ENOMEM>();
    EXPECT_TRUE(eventually([] { return posts > 2; }));
    device::failure = nullptr;
    expect_message_passes(client, client.ep, server, server.ep);
}

TEST_F(Keepalive, ProbeIsNotRepeatedWhileItIsOutstandingAndTakesNoneOfTheConsumersDepth) {
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_request_dtos = 4;
    DAT_EP_HANDLE ep = client.make_ep(&attributes);
    connect(client, ep, server, server.ep);
    device::set({.work_time = 60s});
    count_posts<0>();
    ASSERT_TRUE(eventually([] { return posts == 2; })) << "each side probes";
    std::this_thread::sleep_for(2500ms);  // The next would be due by now.
    EXPECT_EQ(posts, 2);
    const DAT_LMR_TRIPLET source = client.buffer(8).local();
    for (int posted = 0; posted < 4; ++posted) EXPECT_DAT(write(ep, source, server.buffer(8).remote()), DAT_SUCCESS);
    device::set({});
}

}  // namespace
}  // namespace test
