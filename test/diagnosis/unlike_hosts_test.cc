// One dat.conf and one set of variables serve hosts that differ. It needs a network namespace of its own.
#include <arpa/inet.h>

#include <set>

#include "test/datctl/command.h"
#include "test/support/far_host.h"
#include "test/support/live_log.h"

namespace test {
namespace {

/// A host with a bridge for containers, which comes first, and two interfaces of the cluster.
struct UnlikeHosts : testing::Test {
    void SetUp() override {
        if (!FarHost::make_link()) GTEST_SKIP() << "this run cannot make a namespace with a veth";
        ASSERT_TRUE(runs(
            "ip link set far name docker0 && ip link set near name idle0 && ip link add eno1 type veth peer name ens2 "
            "&& "
            "ip address add 203.0.113.1/24 dev docker0 && ip address add 192.0.2.7/25 dev eno1 && "
            "ip address add 192.0.2.135/25 dev ens2 && for each in docker0 eno1 ens2; do ip link set $each up; done"));
    }

    /// Of an ofi line that gives this for its interface.
    static std::string address_of(const std::string& interface) {
        const TemporaryConf conf{conf_line("any", "libdaplofi.so.2", interface + " 0 tcp")};
        return address_of(Node{"any"});
    }
    static std::string address_of(const Node& node) {
        return inet_ntoa(reinterpret_cast<const sockaddr_in*>(node.limits.ia_address_ptr)->sin_addr);
    }
};

TEST_F(UnlikeHosts, SubnetOrPatternPicksTheInterfaceAndPrefersOneThatIsUp) {
    EXPECT_EQ(address_of("192.0.2.128/25"), "192.0.2.135");
    EXPECT_EQ(address_of("192.0.2.0/29"), "192.0.2.7");
    EXPECT_EQ(address_of("ens*"), "192.0.2.135");
    EXPECT_EQ(address_of("en[o]?"), "192.0.2.7");
    for (const auto& [down, address] : {std::pair{"eno1", "192.0.2.135"}, {"ens2", "192.0.2.7"}}) {
        ASSERT_TRUE(runs(std::string{"ip link set eno1 up && ip link set ens2 up && ip link set down "} + down));
        EXPECT_EQ(address_of("en*"), address);
        EXPECT_EQ(address_of("192.0.2.0/24"), address);
    }
}

TEST_F(UnlikeHosts, DefaultAndTheBuiltInTcpAdapterFollowTheDefaultRoute) {
    const TemporaryConf none{""};
    EXPECT_NE(address_of("default"), "203.0.113.1") << "without a route, an interface with a carrier comes first";
    ASSERT_TRUE(runs("ip route add default dev eno1 metric 9 && ip route add default dev ens2 metric 5"));
    EXPECT_EQ(address_of("default"), "192.0.2.135");
    EXPECT_EQ(address_of(Node{"ofa-v2-tcp"}), "192.0.2.135");
    ASSERT_TRUE(runs("for each in docker0 eno1 ens2; do ip link set $each down; done"));
    EXPECT_EQ(address_of("default"), "127.0.0.1");
}

TEST_F(UnlikeHosts, DefaultPassesOverBridgesForContainersAndHeedsAnIpv6Route) {
    const TemporaryConf none{""};
    const auto expect_chosen = [](const std::string& interface, const std::string& address) {
        EXPECT_EQ(address_of(Node{"ofa-v2-tcp"}), address);
        EXPECT_TRUE(matches(shell("$DATCTL conf").output, "ofa-v2-tcp .*\"" + interface + " 0 tcp\"")) << interface;
    };
    ASSERT_TRUE(runs("ip link set idle0 up"));  // So docker0 has a carrier.
    expect_chosen("ens2", "192.0.2.135");
    if (!runs("ip -6 route add default dev eno1")) GTEST_SKIP() << "this kernel has no IPv6";
    expect_chosen("eno1", "192.0.2.7");
}

TEST_F(UnlikeHosts, VariableNamesTheInterfaceOfTheBuiltInTcpAdapter) {
    const TemporaryConf none{""};
    for (const auto& [value, address] :
         {std::pair{"docker0", "203.0.113.1"}, {"eno*", "192.0.2.7"}, {"192.0.2.128/25", "192.0.2.135"}}) {
        const Setting chosen{"DAPL_OFI_INTERFACE", value};
        EXPECT_EQ(address_of(Node{"ofa-v2-tcp"}), address);
        EXPECT_EQ(address_of("eno1"), "192.0.2.7") << "a line that names its interface keeps it";
    }
    const Setting chosen{"DAPL_OFI_INTERFACE", "absent0"};
    EXPECT_TRUE(
        contains(log_of([] { EXPECT_DAT(try_open("ofa-v2-tcp"), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE); }),
                 "DAPL_OFI_INTERFACE=absent0: this host has no network interface"));
}

TEST_F(UnlikeHosts, FallbackServesAHostOutsideTheSubnetButNotAnInterfaceThatIsDown) {
    const Setting fallback{"DAPL_FALLBACK", "ofa-v2-shm"};
    EXPECT_EQ(address_of("198.51.100.0/24"), "127.0.0.1");
    const TemporaryConf conf{conf_line("down", "libdaplofi.so.2", "idle0 0")};
    EXPECT_DAT(try_open("down"), DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
}

std::set<int> listening_ports() {
    std::istringstream lines{shell("ss -Hltn | awk '{ sub(/.*:/, \"\", $4); print $4 }'").output};
    return {std::istream_iterator<int>{lines}, {}};
}

// On the adapter that DAPL_TEST_ADAPTER names, which listens on TCP ports.
TEST(PortRange, HoldsEveryServicePointWhateverItsQualifier) {
    const Setting range{"DAPL_PORT_RANGE", "50000-50003"};
    const std::set<int> others = listening_ports();
    for (const DAT_CONN_QUAL qualifier : {DAT_CONN_QUAL{0}, DAT_CONN_QUAL{7001}, DAT_CONN_QUAL{1} << 40}) {
        Node client;
        Node server;
        server.qualifier = qualifier;
        if (qualifier != 0)
            must(dat_psp_create(server.ia, qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG, &server.psp));
        connect(client, client.ep, server, server.ep);
        expect_message_passes(client, client.ep, server, server.ep);
        std::set<int> ports = listening_ports();
        std::erase_if(ports, [&](int port) { return others.contains(port); });
        EXPECT_TRUE(ports.size() == 1 && *ports.begin() >= 50000 && *ports.begin() <= 50003)
            << testing::PrintToString(ports);
    }
}

TEST(PortRange, ThatIsUsedUpSaysSo) {
    const Setting range{"DAPL_PORT_RANGE", "50010:50012"};
    const Node node;
    const auto listen = [&] {
        DAT_CONN_QUAL qualifier = 0;
        DAT_PSP_HANDLE psp = nullptr;
        return dat_psp_create_any(node.ia, &qualifier, node.arrivals, DAT_PSP_CONSUMER_FLAG, &psp);
    };
    for (int count = 0; count < 3; ++count) EXPECT_DAT(listen(), DAT_SUCCESS);
    EXPECT_TRUE(contains(log_of([&] { EXPECT_DAT(listen(), DAT_CONN_QUAL_UNAVAILABLE); }),
                         "all 3 ports of DAPL_PORT_RANGE are in use (widen it"));
}

TEST(PortRange, ThatIsUsedUpSaysSoOnceToAProgramThatTriesOneQualifierAfterAnother) {
    const Setting range{"DAPL_PORT_RANGE", "50020:50021"};
    const Node node;
    const LiveLog log;
    int made = 0;
    for (DAT_CONN_QUAL qualifier = 100'000; qualifier < 100'050; ++qualifier) {
        DAT_PSP_HANDLE psp = nullptr;
        made += dat_psp_create(node.ia, qualifier, node.arrivals, DAT_PSP_CONSUMER_FLAG, &psp) == DAT_SUCCESS ? 1 : 0;
    }
    EXPECT_EQ(made, 2);
    EXPECT_TRUE(is_one_line_with(log.lines(), {"all 2 ports of DAPL_PORT_RANGE are in use"}));
}

}  // namespace
}  // namespace test
