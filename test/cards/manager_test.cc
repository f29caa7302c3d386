// The three connection managers, under the rules of iWARP and under load.
#include <filesystem>
#include <future>

#include "test/cards/fixtures.h"
#include "test/cards/overload.h"

namespace test {
namespace {

struct Iwarp : OnTestDevice {
    const Setting apart{"DAPL_SHARED_OPENS", "0"};  // The two nodes are two hosts.
    Node client{"cxgb4"};
    Node server{"cxgb4"};
};

TEST_F(Iwarp, ConnectThatIsNotAnsweredTimesOutAndHoldsUpNothing) {
    device::set({.mpa_timeout = 10s});
    connect(client, client.ep, server, server.ep);
    DAT_PZ_HANDLE zone = nullptr;
    DAT_EP_HANDLE ep = nullptr;
    DAT_EVD_HANDLE evd = client.make_evd(DAT_EVD_DTO_FLAG);
    must(dat_pz_create(client.ia, &zone));
    must(dat_ep_create(client.ia, zone, evd, evd, client.connections, nullptr, &ep));
    const int ids = device::live("CM id");

    const auto start = Clock::now();
    client.start_connect(ep, server, {}, 200'000);
    DAT_CR_HANDLE unanswered = server.next_request();
    expect_event(client.connections, DAT_CONNECTION_EVENT_TIMED_OUT);
    expect_message_passes(client, client.ep, server, server.ep);
    must(dat_ep_free(ep));
    must(dat_evd_free(evd));
    must(dat_pz_free(zone));
    EXPECT_LT(Clock::now() - start, 5s) << "something waited for the MPA timeout";

    // All that was kept for it goes when the answer comes. The listener stays.
    must(dat_cr_reject(unanswered, 0, nullptr));
    EXPECT_TRUE(eventually([&] { return device::live("CM id") == ids && device::live("PD") == 2; }));
}

TEST_F(Iwarp, CloseDoesNotWaitForAnAnswer) {
    device::set({.mpa_timeout = 10s});
    const size_t threads = running_threads();
    client.start_connect(client.ep, server);
    DAT_CR_HANDLE unanswered = server.next_request();
    const auto start = Clock::now();
    client.close();
    EXPECT_LT(Clock::now() - start, 5s) << "it waited for the MPA timeout";

    must(dat_cr_reject(unanswered, 0, nullptr));
    EXPECT_TRUE(eventually([&] { return device::live("context") == 1 && running_threads() == threads - 1; }));
}

TEST_F(Iwarp, ConnectTriesOtherLocalPortsWhileTcpHoldsThem) {
    static std::atomic<int> ports_in_use;
    device::failure = [](const char* call) {
        return std::string_view{call} == "rdma_connect" && ports_in_use-- > 0 ? EADDRINUSE : 0;
    };
    ports_in_use = 15;
    connect(client, client.ep, server, server.ep);
    expect_message_passes(client, client.ep, server, server.ep);

    ports_in_use = 16;
    const std::string log = log_of([&] {
        client.start_connect(client.make_ep(), server);
        expect_event(client.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
    });
    EXPECT_TRUE(contains(log, "Address already in use")) << log;
    device::failure = nullptr;
}

/// The parameter is an adapter.
struct IwarpCard : OnTestDevice, testing::WithParamInterface<const char*> {
    const Setting apart{"DAPL_SHARED_OPENS", "0"};
    Node client{GetParam()};
    Node server{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Each, IwarpCard, testing::Values("cxgb4", "irdma-iwarp"));

TEST_P(IwarpCard, NoWayOfLeavingResetsTheStream) {
    const std::array<std::function<void(DAT_EP_HANDLE)>, 4> ways{
        [](DAT_EP_HANDLE ep) { must(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG)); },
        [](DAT_EP_HANDLE ep) { must(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG)); },
        [](DAT_EP_HANDLE ep) { must(dat_ep_free(ep)); }, [&](DAT_EP_HANDLE) { client.close(); }};
    for (const auto& leave : ways) {
        DAT_EP_HANDLE ep = client.make_ep();
        connect(client, ep, server, server.make_ep());
        leave(ep);
        expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        if (client.ia != nullptr) expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        EXPECT_EQ(device::statistics().tcp_resets, 0);
    }
}

TEST_F(Iwarp, PrivateDataIsNotHeldToInfinibandsLimit) {
    const auto bytes_of = [](const void* data, size_t size) {
        return std::vector(static_cast<const uint8_t*>(data), static_cast<const uint8_t*>(data) + size);
    };
    client.start_connect(client.ep, server, pattern(251));
    DAT_CR_HANDLE cr = server.next_request();
    DAT_CR_PARAM request{};
    must(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
    EXPECT_EQ(bytes_of(request.private_data, request.private_data_size), pattern(251));

    must(dat_cr_reject(cr, 247, pattern(247).data()));
    const auto reject =
        expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED).event_data.connect_event_data;
    EXPECT_EQ(bytes_of(reject.private_data, reject.private_data_size), pattern(247));
}

struct Scm : OnTestDevice {
    ~Scm() override { overload::connects_to_time_out = overload::accepts_to_reset = 0; }

    Node client{"test-scm"};
    Node server{"test-scm"};
};

TEST_F(Scm, DialsAgainAfterATimeout) {
    overload::connects_to_time_out = 4;
    expect_working_connection(client, server);
}

TEST_F(Scm, DialsAgainAfterResetsAndStillAgreesOnTheMtu) {
    for (const int resets : {1, 4}) {
        overload::accepts_to_reset = resets;
        expect_working_connection(client, server);
        EXPECT_EQ(device::newest_queue_pair().attributes.path_mtu, IBV_MTU_4096);
    }
}

TEST_F(Scm, GivesUpOnAPeerThatAlwaysTimesOut) {
    overload::connects_to_time_out = 100;
    client.start_connect(client.ep, server);
    expect_event(client.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
    EXPECT_EQ(overload::connects_to_time_out, 100 - 9);
}

/// The local port of this process's socket that is connected to `port`, or 0.
uint16_t port_that_dialled(uint16_t port) {
    for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
        const int descriptor = std::stoi(entry.path().filename());
        sockaddr_in local{};
        sockaddr_in remote{};
        socklen_t size = sizeof remote;
        if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&remote), &size) == 0 && remote.sin_family == AF_INET &&
            ntohs(remote.sin_port) == port && getsockname(descriptor, reinterpret_cast<sockaddr*>(&local), &size) == 0)
            return ntohs(local.sin_port);
    }
    return 0;
}

TEST_F(Scm, PortOfAnOutgoingConnectionIsFreeForAServicePoint) {
    constexpr int port_offset = 1000;
    connect(client, client.ep, server, server.ep);
    const uint16_t port = port_that_dialled(server.qualifier + port_offset);
    ASSERT_NE(port, 0);
    DAT_PSP_HANDLE psp = nullptr;
    EXPECT_EQ(dat_psp_create(server.ia, port - port_offset, server.arrivals, DAT_PSP_CONSUMER_FLAG, &psp), DAT_SUCCESS);
}

using Backlog = OnTestDevice;

TEST_F(Backlog, IsAsLongAsTheConsumersDispatcher) {
    constexpr int length = 5000;
    Node client{"test-cma"};
    Node server{"test-cma"};
    server.arrivals = server.make_evd(DAT_EVD_CR_FLAG, length);
    for (int count = 0; count <= length; ++count) client.start_connect(client.make_ep(), server);
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    EXPECT_TRUE(stays_empty(client.connections));
    EXPECT_EQ(counter_of(server, DCNT_IA_SP_CR), length);
}

/// No message is repeated while a test runs, so one that is lost fails it.
struct Ucm : OnTestDevice {
    const Setting request{"DAPL_UCM_REP_TIME", "60000"};
    const Setting reply{"DAPL_UCM_RTU_TIME", "60000"};
};

TEST_F(Ucm, HoldsMessagesWhileItsSendQueueIsFull) {
    constexpr int count = 100;
    Node server{"test-ucm"};
    const Setting apart{"DAPL_SHARED_OPENS", "0"};
    const Setting shallow{"DAPL_UCM_QP_SIZE", "8"};
    Node client{"test-ucm"};
    device::set({.work_time = 20ms});
    for (int index = 0; index < count; ++index) client.start_connect(client.make_ep(), server);
    for (int index = 0; index < count; ++index) static_cast<void>(server.next_request());
    EXPECT_GT(counter_of(client, DCNT_IA_CM_REQ_FULLQ_POLL), 0U);
}

TEST_F(Ucm, KeepsItsReceivesPostedWhileTheFirmwareIsSlow) {
    constexpr int each = 20;
    std::array<Node, 4> servers{Node{"test-ucm"}, Node{"test-ucm"}, Node{"test-ucm"}, Node{"test-ucm"}};
    const Setting shallow{"DAPL_UCM_QP_SIZE", "40"};
    Node client{"test-ucm"};
    std::array<std::vector<std::pair<DAT_CR_HANDLE, DAT_EP_HANDLE>>, servers.size()> requests;
    for (size_t index = 0; index < servers.size() * each; ++index) {
        Node& server = servers[index / each];
        client.start_connect(client.make_ep(), server);
        requests[index / each].emplace_back(server.next_request(), server.make_ep());
    }

    // Replies come four times as fast as the client can start its QPs.
    device::set({.control_time = 5ms});
    std::vector<std::future<void>> accepting;
    accepting.reserve(requests.size());
    for (const auto& list : requests) {
        accepting.push_back(std::async(std::launch::async, [&list] {
            for (const auto& [cr, ep] : list) must(dat_cr_accept(cr, ep, 0, nullptr));
        }));
    }
    for (auto& server : accepting) server.get();
    ASSERT_EQ(device::statistics().datagrams_without_receive, 0);
    for (size_t index = 0; index < servers.size() * each; ++index)
        expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    device::set({});
}

TEST_F(Ucm, RepairsALostRtuOfADatagramExchangeThatItHasForgotten) {
    const Setting quick{"DAPL_UCM_RTU_TIME", "500"};
    const Setting few{"DAPL_UCM_RETRY", "3"};
    const Setting forgetful{"DAPL_UCM_WAIT_TIME", "1"};
    Node client{"test-ucm"};
    Node server{"test-ucm"};
    const DAT_EP_ATTR attributes = client.datagram_attributes();
    client.start_connect(client.make_ep(&attributes), server);
    DAT_CR_HANDLE cr = server.next_request();
    device::set({.work_time = 200ms});
    must(dat_cr_accept(cr, server.make_ep(&attributes), 0, nullptr));
    expect_event(client.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
    device::set({.datagrams_to_lose = 1});
    expect_event(server.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
    EXPECT_GT(counter_of(server, DCNT_IA_CM_ERR_REP_RETRY), 0U);
}

TEST_F(Ucm, CqSizeSizesOnlyTheCq) {
    const Setting large{"DAPL_UCM_CQ_SIZE", "30000"};
    DAT_EVD_HANDLE async_events = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    must(dat_ia_open("mlx5-ucm", 8, &async_events, &ia));
    EXPECT_GE(device::newest_queue_pair().receive_cq_entries, 30000);
    EXPECT_EQ(device::newest_queue_pair().attributes.cap.max_recv_wr, 512U);
    must(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
}

}  // namespace
}  // namespace test
