// A job that ignores its failure events, as MPI stacks do, leaves a line that names the cause. It needs a network
// namespace of its own.
#include "test/support/far_host.h"
#include "test/support/fixtures.h"
#include "test/support/live_log.h"
#include "test/support/remote.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

struct HungJob : testing::Test {
    void SetUp() override {
        if (!FarHost::make_link()) GTEST_SKIP() << "this run cannot make a namespace with a veth";
    }

    /// The far rank accepts one connection, and then idles.
    void start_far_rank(const std::string& adapter) {
        far.emplace([&] {
            Node node{adapter};
            cards.put(card_of(node));
            accept_next(node);
            pause();
        });
        card = cards.take<Card>();
    }
    [[nodiscard]] std::string qualifier() const { return " qualifier " + std::to_string(card.qualifier); }

    const TemporaryConf conf{
        conf_line("near", "libdaplofi.so.2", "near 0") + conf_line("far", "libdaplofi.so.2", "far 0") +
        conf_line("near6", "libdaplofi.so.2", "2001:db8::1 0") + conf_line("far6", "libdaplofi.so.2", "2001:db8::2 0") +
        conf_line("ofa-v2-shm", "libdaplshm.so.2")};
    const Setting soon{"DAPL_PENDING_WARNING_S", "1"};
    const LiveLog log;
    Pipe cards;
    std::optional<FarHost> far;
    Card card{};
};

TEST_F(HungJob, BehindAFirewallThatDrops) {
    start_far_rank("far");
    if (!far->runs_there(
            "nft 'add table ip wall; add chain ip wall in { type filter hook input priority 0; policy drop; }'"))
        GTEST_SKIP() << "nft cannot drop packets here";
    const Node rank{"near"};
    start_connect(rank.ep, card);
    EXPECT_TRUE(is_one_line_with(log.await(1), {"still connecting to 192.0.2.2" + qualifier() + " on near after 1 s: ",
                                                "its host does not answer (is a firewall in the way"}));
}

TEST_F(HungJob, BehindAFirewallThatRejects) {
    start_far_rank("far");
    if (!far->runs_there(
            "nft 'add table ip wall; add chain ip wall in { type filter hook input priority 0; }; add rule "
            "ip wall in meta l4proto tcp reject with icmp type admin-prohibited'"))
        GTEST_SKIP() << "nft cannot reject packets here";
    const Node rank{"near"};
    start_connect(rank.ep, card);
    const auto has_failed = [](const std::string& line) { return line.starts_with("cannot connect"); };
    ASSERT_TRUE(eventually([&] { return std::ranges::any_of(log.lines(), has_failed); }));
    EXPECT_TRUE(is_one_line_with({log.lines().back()},
                                 {"cannot connect to 192.0.2.2" + qualifier() + " on near: ", "firewall"}));
}

TEST_F(HungJob, WithShmNamedOnBothHosts) {
    start_far_rank("ofa-v2-shm");
    const Node rank{"ofa-v2-shm"};
    start_connect(rank.ep, card);
    EXPECT_TRUE(is_one_line_with(log.await(1),
                                 {"cannot connect to 127.0.0.1" + qualifier() + " on ofa-v2-shm: ",
                                  "shm joins only processes that share a host and a network namespace", "ofa-v2-tcp"}));
}

TEST_F(HungJob, WithAnIpv6AddressCutShort) {
    if (!runs("test -e /proc/net/if_inet6")) GTEST_SKIP() << "this kernel has no IPv6";
    start_far_rank("far6");
    const Node rank{"near6"};
    std::memset(reinterpret_cast<char*>(&card.address) + sizeof(sockaddr), 0, sizeof card.address - sizeof(sockaddr));
    start_connect(rank.ep, card);
    EXPECT_TRUE(is_one_line_with(log.await(1), {" to 2001:db8::" + qualifier() + " on near6",
                                                "cuts an IPv6 address short", "give the adapter an IPv4 one"}));
}

TEST_F(HungJob, WithIpv6OnOneHostAndIpv4OnTheOther) {
    if (!runs("test -e /proc/net/if_inet6")) GTEST_SKIP() << "this kernel has no IPv6";
    start_far_rank("far");
    const Node rank{"near6"};
    EXPECT_ANY_THROW(start_connect(rank.ep, card));
    EXPECT_TRUE(is_one_line_with(log.lines(), {"cannot connect to 192.0.2.2" + qualifier() + " on near6: ",
                                               "has the address 2001:db8::1, and IPv4 and IPv6 cannot be joined"}));
}

TEST_F(HungJob, WhoseNodeIsLostOnBothSides) {
    const Setting timeout{"DAPL_OFI_TIMEOUT_MS", "1500"};
    start_far_rank("far");
    const Node rank{"near"};
    start_connect(rank.ep, card);
    expect_event(rank.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    ASSERT_TRUE(far->runs_there("ip address flush dev far"));
    const auto process = [](pid_t id) { return "process " + std::to_string(id) + " on " + host_name(); };
    EXPECT_TRUE(is_one_line_with(log.await(1), {"lost the connection with 192.0.2.2" + qualifier() + " (" +
                                                    process(far->child.pid()) + ") on near: ",
                                                "silent for DAPL_OFI_TIMEOUT_MS (is its host down"}));
    EXPECT_TRUE(is_one_line_with(log.await(1, far->child.pid()),
                                 {"lost the connection with 192.0.2.1 " + process(getpid()),
                                  "(a client of" + qualifier() + ") on far: ", "is its host down"}));
}

TEST_F(HungJob, WhosePeerIsKilledSumsUpItsManyConnections) {
    constexpr int count = 40;
    for (const char* adapter : {"ofa-v2-shm", "near"}) {
        const LiveLog own;
        ASSERT_TRUE(runs("ip address replace 192.0.2.1/24 dev near && ip link set near up"));
        const Setting name{"DAPL_TEST_ADAPTER", adapter};
        Remote remote{[](Node& node, Buffer& /*memory*/) {
            for (;;) must(dat_cr_accept(node.next_request(), node.make_ep(), 0, nullptr));
        }};
        Node rank;
        for (int made = 0; made < count; ++made) {
            start_connect(rank.make_ep(), remote.card);
            expect_event(rank.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        }
        remote.child.signal(SIGKILL);
        for (int lost = 0; lost < count; ++lost) expect_event(rank.connections, DAT_CONNECTION_EVENT_BROKEN);
        // On shm the job goes on, and the service thread sums up. On ofi the close does.
        if (adapter_name() == "near") rank.close();
        const std::vector<std::string> lines = own.await(11);
        ASSERT_EQ(lines.size(), 11U) << testing::PrintToString(lines);
        EXPECT_TRUE(contains(lines[0], "has gone without disconnecting (has its process ended")) << lines[0];
        EXPECT_TRUE(lines[10].starts_with("30 more like this")) << lines[10];
        EXPECT_EQ(contains(lines[0], "(process " + std::to_string(remote.child.pid()) + ')'), adapter_name() != "near");
    }
}

TEST_F(HungJob, WhoseRequestNobodyAnswersSaysSoOnBothSides) {
    Remote remote{[](Node& /*node*/, Buffer& /*memory*/) {}};
    const Node rank;
    start_connect(rank.ep, remote.card);
    EXPECT_TRUE(is_one_line_with(log.await(1), {"still connecting to ", "the program there has not accepted"}));
    EXPECT_TRUE(is_one_line_with(log.await(1, remote.child.pid()),
                                 {"still holding the request from 127.0.0.1 process " + std::to_string(getpid()),
                                  "this program has not accepted or rejected it"}));
}

TEST_F(HungJob, ThatRunsOutOfDescriptorsOnShmSaysSo) {
    // A server needs one for the socket, and one for each of the two files that come with a request.
    for (const size_t spare : {0, 1, 2}) {
        Pipe starved;
        const Remote remote{[&](Node& /*node*/, Buffer& /*memory*/) {
            const NoFreeDescriptors none{spare};
            starved.put(true);
            pause();
        }};
        ASSERT_TRUE(starved.take<bool>());
        const Node rank;
        start_connect(rank.ep, remote.card);
        EXPECT_TRUE(is_one_line_with(log.await(1, remote.child.pid()), {"(raise ulimit -n)"})) << spare;
    }
}

}  // namespace
}  // namespace test
