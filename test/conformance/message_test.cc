// Each connection that fails logs one line that names its peer, and a consumer's own choice logs none.
#include "test/support/fixtures.h"
#include "test/support/live_log.h"

namespace test {
namespace {

struct Messages : TwoNodes {
    [[nodiscard]] std::string qualifier() const { return "qualifier " + std::to_string(server.qualifier); }
    [[nodiscard]] std::vector<std::string> lines_with(const std::string& part) const {
        std::vector<std::string> lines = log.lines();
        std::erase_if(lines, [&](const std::string& line) { return !contains(line, part); });
        return lines;
    }

    const std::string on_adapter = " on " + adapter_name() + ": ";
    const LiveLog log;
};

TEST_F(Messages, RefusedConnectNamesThePeerTheAdapterAndTheCause) {
    server.listen();
    must(dat_psp_free(server.psp));
    must(dat_ep_connect(client.ep, server.limits.ia_address_ptr, server.qualifier, patience, 0, nullptr,
                        DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    EXPECT_TRUE(
        is_one_line_with(log.lines(), {"cannot connect to ", qualifier(), on_adapter + "nothing listens there"}));
}

TEST_F(Messages, ConnectThatTimesOutSaysWhatItWasWaitingFor) {
    client.start_connect(client.ep, server, {}, 300'000);
    expect_event(client.connections, DAT_CONNECTION_EVENT_TIMED_OUT);
    EXPECT_TRUE(is_one_line_with(
        log.lines(), {"cannot connect to ", qualifier(), on_adapter + "the connect timed out", "has", "accepted"}));
}

TEST_F(Messages, ConnectThatTheCallItselfRefusesSaysWhy) {
    sockaddr_in6 blank{};
    EXPECT_DAT(dat_ep_connect(client.ep, reinterpret_cast<sockaddr*>(&blank), 7001, patience, 0, nullptr,
                              DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
               DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    EXPECT_TRUE(is_one_line_with(log.lines(), {"cannot connect to no address qualifier 7001" + on_adapter}));
}

TEST_F(Messages, RefusedWriteGivesEachSideOneLineThatNamesTheOther) {
    if (server.is_iwarp()) GTEST_SKIP() << "on iWARP the sender of a refused write sees only a disconnect";
    connect(client, client.ep, server, server.ep);
    must(write(client.ep, client.buffer(8).local(), server.buffer(8, DAT_MEM_PRIV_LOCAL_READ_FLAG).remote()));
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_REMOTE_ACCESS);
    // It is there before the consumer has the completion, on which many programs exit.
    EXPECT_TRUE(is_one_line_with(lines_with("RDMA write failed: the peer refused the key"),
                                 {"lost the connection with ", qualifier(), on_adapter}));
    next_event(client.connections);
    const DAT_EVENT_NUMBER at_server = next_event(server.connections).event_number;
    // Soft-RoCE raises no event at the target, which then sees only the disconnect.
    const bool is_told = at_server == DAT_CONNECTION_EVENT_BROKEN || !lines_with("a client of").empty();
    if (is_told) {
        EXPECT_TRUE(is_one_line_with(lines_with("a client of " + qualifier()), {on_adapter + "the peer used a key"}));
    }
    EXPECT_EQ(lines_with("").size() - lines_with("a client of").size(), 1U) << testing::PrintToString(log.lines());
}

TEST_F(Messages, RejectDisconnectAndFreeAreQuiet) {
    client.start_connect(client.make_ep(), server);
    must(dat_cr_reject(server.next_request(), 0, nullptr));
    expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
    for (const auto end :
         {+[](DAT_EP_HANDLE ep) { return dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG); },
          +[](DAT_EP_HANDLE ep) { return dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG); }, &dat_ep_free}) {
        for (const bool is_by_client : {true, false}) {
            DAT_EP_HANDLE active = client.make_ep();
            DAT_EP_HANDLE passive = server.make_ep();
            connect(client, active, server, passive);
            must(end(is_by_client ? active : passive));
            for (const Node* each : {&client, &server})
                expect_event(each->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        }
    }
    connect(client, client.ep, server, server.ep);
    client.close();
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    EXPECT_EQ(log.lines(), std::vector<std::string>{});
}

}  // namespace
}  // namespace test
