// What the library says when it gives up. That is the core's doing, and takes seconds, so only shm runs it.
#include "test/support/fixtures.h"
#include "test/support/live_log.h"

namespace test {
namespace {

TEST(GivingUp, OnDatagramConnectsSuggestsLegacyEventsOnce) {
    const LiveLog log;
    // The hint is given once in a process.
    Child child{[] {
        Node client;
        Node server;
        const DAT_EP_ATTR attributes = client.datagram_attributes();
        for (int count = 0; count < 2; ++count) {
            client.start_connect(client.make_ep(&attributes), server, {}, a_moment);
            next_event(client.connections);
        }
    }};
    const pid_t process = child.pid();
    EXPECT_EQ(child.wait(), 0);
    const auto is_hint = [](const std::string& line) { return contains(line, "DAPL_LEGACY_EVENTS=1"); };
    EXPECT_EQ(std::ranges::count_if(log.lines(process), is_hint), 1);
}

TEST(GivingUp, OnAGracefulDisconnectSaysWhy) {
    Node client;
    Node server;
    connect(client, client.ep, server, server.ep);
    const LiveLog log;
    must(send(client.ep, client.buffer(8).local()));
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_TRUE(
        is_one_line_with(log.lines(), {"a graceful disconnect gave up", "for 5 s", "the peer has posted no receive"}));
}

}  // namespace
}  // namespace test
