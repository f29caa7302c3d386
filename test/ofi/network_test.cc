// ofi between two network namespaces, which it makes and joins with veth. It needs one of its own to run in.
#include <random>

#include "test/support/far_host.h"
#include "test/support/fixtures.h"
#include "test/support/remote.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The child is the far host. It exposes its memory, and echoes what it is sent.
struct TwoHosts : testing::Test {
    static constexpr size_t size = 2 << 20;

    void SetUp() override {
        if (!FarHost::make_link()) GTEST_SKIP() << "this run cannot make a namespace with a veth";
        far.emplace([this] { serve(); });
        card = up.take<Card>();
        client.emplace("near");
        start_connect(client->ep, card);
        expect_event(client->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    void serve() const {
        Node node{"far"};
        Buffer& memory = node.buffer(size);
        Buffer& inbox = node.buffer(size);
        up.put(card_of(node, memory.remote()));
        accept_next(node);
        for (;;) {
            must(receive(node.ep, inbox.local()));
            const auto message = next_completion(node.receives);
            if (message.status != DAT_DTO_SUCCESS) return;
            must(send(node.ep, inbox.local(0, message.transfered_length)));
            next_completion(node.requests);
        }
    }

    const TemporaryConf conf{conf_line("near", "libdaplofi.so.2", "near 0 tcp") +
                             conf_line("far", "libdaplofi.so.2", "far 0 tcp")};
    Pipe up;
    std::optional<FarHost> far;
    Card card{};
    std::optional<Node> client;
};

TEST_F(TwoHosts, GracefulDisconnectWaitsForAWriteThatASlowLinkIsMoving) {
    if (!runs("tc qdisc add dev near root tbf rate 2500kbit burst 32k latency 200ms"))
        GTEST_SKIP() << "this kernel cannot slow a link down";
    must(write(client->ep, client->buffer(pattern(size)).local(), card.memory));  // It takes 7 s.
    must(dat_ep_disconnect(client->ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect_success(client->requests);
    expect_event(client->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

/// Drops one packet in a hundred, in both directions.
bool lose_packets(const FarHost& far) {
    const std::string rule =
        "nft 'add table ip loss; add chain ip loss in { type filter hook input priority 0; }; add rule ip loss in "
        "numgen random mod 100 0 drop'";
    return runs(rule) && far.runs_there(rule);
}

TEST_F(TwoHosts, DataStaysIntactThoughOnePacketInAHundredIsLost) {
    if (!lose_packets(*far)) GTEST_SKIP() << "nft cannot drop packets here";
    std::mt19937 random{5};
    for (unsigned round = 0; round < 24; ++round) {
        const size_t length = 16 + random() % (size_t{1} << (8 + round % 13));
        Buffer& source = client->buffer(pattern(length, round));
        Buffer& echo = client->buffer(length);
        Buffer& copy = client->buffer(length);
        must(dat_ep_post_recv(client->ep, 16, echo.pieces(16).data(), {}, plain));
        must(dat_ep_post_send(client->ep, 16, source.pieces(16).data(), {}, plain));
        must(write(client->ep, source.local(), card.memory));
        must(read(client->ep, copy.local(), card.memory));
        for (int count = 0; count < 3; ++count) expect_success(client->requests);
        expect_success(client->receives);
        ASSERT_TRUE(echo.bytes == source.bytes && copy.bytes == source.bytes) << length;
    }
    EXPECT_GT(tcp_counter("RetransSegs"), 0);
}

struct ImpatientHosts : TwoHosts {
    const Setting timeout{"DAPL_OFI_TIMEOUT_MS", "2000"};
};

TEST_F(ImpatientHosts, PartitionBreaksTheConnectionWithinTheTimeout) {
    must(receive(client->ep, client->buffer(8).local()));
    ASSERT_TRUE(far->runs_there("ip address flush dev far"));
    const auto start = Clock::now();
    must(send(client->ep, client->buffer(size).local()));
    expect_event(client->connections, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_LT(Clock::now() - start, 2500ms);
    for (DAT_EVD_HANDLE evd : {client->requests, client->receives})
        EXPECT_EQ(next_completion(evd).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_EQ(far->child.wait(), 0);  // It was idle, and has noticed too.
}

/// The parameter says whether more is waiting for it than its kernel takes, so that its window is closed.
struct StoppedPeer : ImpatientHosts, testing::WithParamInterface<bool> {
    /// Returns how many writes it has posted. Then the peer stays stopped for two timeouts, and that breaks nothing.
    int stop_peer() {
        far->child.stop();
        const int count = GetParam() ? 8 : 0;
        const DAT_LMR_TRIPLET source = client->buffer(pattern(size)).local();
        for (int posted = 0; posted < count; ++posted) must(write(client->ep, source, card.memory));
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        EXPECT_DAT(dat_evd_wait(client->connections, 4'000'000, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
        return count;
    }
};
INSTANTIATE_TEST_SUITE_P(IdleOrFull, StoppedPeer, testing::Bool());

TEST_P(StoppedPeer, KeepsItsConnectionAndGoesOnWhenItIsResumed) {
    const int count = stop_peer();
    far->child.signal(SIGCONT);
    for (int done = 0; done < count; ++done) expect_success(client->requests);
    Buffer& echo = client->buffer(100);
    must(receive(client->ep, echo.local()));
    must(send(client->ep, client->buffer(pattern(100)).local()));
    expect_success(client->receives);
    EXPECT_EQ(echo.bytes, pattern(100));
}

TEST_P(StoppedPeer, LosesItWithinTheTimeoutWhenItsHostIsCutOff) {
    stop_peer();
    ASSERT_TRUE(far->runs_there("ip address flush dev far"));
    const auto start = Clock::now();
    expect_event(client->connections, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_LT(Clock::now() - start, 2500ms);
}

TEST_F(TwoHosts, ConnectToALoopbackAddressReachesAnAdapterOfThisHost) {
    Node server{"near"};
    for (const uint32_t address : {0x7F000001, 0x7F000101}) {
        Card card = card_of(server);
        reinterpret_cast<sockaddr_in&>(card.address).sin_addr.s_addr = htonl(address);
        DAT_EP_HANDLE from = client->make_ep();
        server.ep = server.make_ep();
        start_connect(from, card);
        accept_next(server);
        expect_event(client->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        expect_message_passes(*client, from, server, server.ep);
    }
}

/// Loopback at 10 Mbit/s.
struct SlowLink : testing::Test {
    void SetUp() override {
        if (unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "this run cannot make a namespace";
        has_namespace = true;
        if (!runs("ip link set lo mtu 1500 up && tc qdisc add dev lo root tbf rate 10mbit burst 32k latency 100ms"))
            GTEST_SKIP() << "tc cannot slow a link down here";
    }
    void TearDown() override {
        EXPECT_TRUE(!has_namespace || (unshare(CLONE_NEWNET) == 0 && runs("ip link set lo up")));
    }

    bool has_namespace{};
};

TEST_F(SlowLink, BreaksNoConnectionWhoseMessageTakesLongerThanTheTimeout) {
    const Setting timeout{"DAPL_OFI_TIMEOUT_MS", "2000"};
    for (const auto& [connections, size] : {std::pair{1, 3 << 20}, {24, 200 << 10}}) {
        Node client;
        Node server;
        std::vector<DAT_EP_HANDLE> eps;
        while (std::ssize(eps) < connections)
            connect(client, eps.emplace_back(client.make_ep()), server, server.make_ep());
        const Buffer& source = client.buffer(pattern(size));
        const Buffer& target = server.buffer(size);
        for (DAT_EP_HANDLE ep : eps) must(write(ep, source.local(), target.remote()));
        for (int count = 0; count < connections; ++count) expect_success(client.requests);
        EXPECT_TRUE(target.bytes == source.bytes);
    }
}

TEST_F(TwoHosts, KilledPeerBreaksTheConnection) {
    far->child.signal(SIGKILL);
    expect_event(client->connections, DAT_CONNECTION_EVENT_BROKEN);
}

}  // namespace
}  // namespace test
