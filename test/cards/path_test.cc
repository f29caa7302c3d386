// Paths between unlike ports, and ports that change under an open adapter.
#include <sched.h>

#include "test/cards/fixtures.h"

namespace test {
namespace {

/// The parameter is a library. Each adapter is named after its device, and mlx4_0's second port is "mlx4_0-2".
struct Paths : OnTestDevice, testing::WithParamInterface<std::string> {
    static std::string lines() {
        std::string text = conf_line("mlx4_0-2", GetParam(), "mlx4_0 2");
        for (const std::string name : {"ib0", "roce0", "mlx4_0", "mlx5_0", "mlx5_1", "bnxt_re0"})
            text += conf_line(name, GetParam(), name + " 1");
        return text;
    }

    static bool is_ucm() { return contains(GetParam(), "ucm"); }

    static void expect_working_both_ways(const char* one, const char* other) {
        SCOPED_TRACE(std::string{one} + " and " + other);
        Node first{one};
        Node second{other};
        expect_working_connection(first, second);
        expect_working_connection(second, first);
        expect_datagrams_both_ways(first, second);
        expect_datagrams_both_ways(second, first);
    }

    static void expect_datagrams_both_ways(Node& client, Node& server) {
        const std::array attributes{client.datagram_attributes(), server.datagram_attributes()};
        DAT_EP_HANDLE near = client.make_ep(&attributes.front());
        DAT_EP_HANDLE far = server.make_ep(&attributes.back());
        const auto [active, passive] = resolve(client, near, server, far);
        const auto pass = [](Node& from, DAT_EP_HANDLE sender, const DAT_EVENT& way, Node& to, DAT_EP_HANDLE taker) {
            must(receive(taker, to.buffer(100).local()));
            DAT_LMR_TRIPLET message = from.buffer(8).local();
            DAT_IB_ADDR_HANDLE destination = extension_of(way).remote_ah;
            must(dat_ib_post_send_ud(sender, 1, &message, &destination, cookie(0), plain));
            expect_success(from.requests);
            expect_success(to.receives);
        };
        pass(client, near, active, server, far);
        pass(server, far, passive, client, near);
    }

    static void expect_port_report(const Node& node) {
        const auto report = expect_event(node.async_events, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
        EXPECT_EQ(report.event_data.asynch_error_event_data.reason, DAT_IA_OTHER_ERROR);
    }

    const TemporaryConf conf{lines()};
};

TEST_P(Paths, JoinACardThatHasOnlyRoceV1AndOneThatPrefersV2) {
    expect_working_both_ways("mlx4_0", "mlx5_0");
    expect_working_both_ways("mlx4_0-2", "bnxt_re0");
}

TEST_P(Paths, UseRoceV2WhereBothCardsHaveIt) {
    expect_working_both_ways("roce0", "mlx5_0");
    Node client{"mlx5_0"};
    Node server{"bnxt_re0"};
    expect_working_connection(client, server);
    constexpr int v2_of_the_ipv4_address = 3;
    EXPECT_EQ(device::newest_queue_pair().attributes.ah_attr.grh.sgid_index, v2_of_the_ipv4_address);
    EXPECT_EQ(counter_of(server, DCNT_IA_CM_ERR_REQ_DUP), 0U);
}

TEST_P(Paths, AreNotEstablishedBetweenCardsWithNoRoceVersionInCommon) {
    const Setting quick{"DAPL_UCM_REP_TIME", "1"};
    const Setting few{"DAPL_UCM_RETRY", "2"};
    Node client{"mlx4_0"};
    Node server{"roce0"};
    client.start_connect(client.ep, server);
    if (is_ucm()) {  // Its request cannot get through.
        expect_event(client.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
        return;
    }
    const std::string log = log_of([&] { must(dat_cr_accept(server.next_request(), server.ep, 0, nullptr)); });
    EXPECT_TRUE(contains(log, "it has RoCE v2, and the peer has RoCE v1")) << log;
    expect_event(server.connections, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_P(Paths, UseTheVlanThatBothPortsAreOn) {
    constexpr int no_namespace = 77;
    Child child{[] {
        if (unshare(CLONE_NEWNET) != 0) std::_Exit(no_namespace);
        unsetenv("LD_PRELOAD");  // A sanitizer would report the leaks of ip.
        require(std::system("ip link set lo up") == 0, "loopback is up");
        device::remove_address({"mlx5_0"}, "127.0.0.6");
        device::remove_address({"bnxt_re0"}, "127.0.0.9");
        for (const auto& [card, address] :
             {std::pair{"mlx5_0", "10.1.0.6"}, {"mlx5_0", "10.2.0.6"}, {"bnxt_re0", "10.2.0.9"}}) {
            require(std::system((std::string{"ip address add dev lo "} + address + "/24").c_str()) == 0, address);
            device::add_address({card}, address);
        }
        Node two_vlans{"mlx5_0"};
        Node one_vlan{"bnxt_re0"};
        expect_working_connection(two_vlans, one_vlan);
        // ucm is reached at the one GID in its address, and that is on the other VLAN.
        if (!is_ucm()) expect_working_connection(one_vlan, two_vlans);
        require(!HasFailure(), "the data is right");
    }};
    const int status = child.wait();
    if (status == no_namespace) GTEST_SKIP() << "this run cannot make a network namespace";
    EXPECT_EQ(status, 0);
}

TEST_P(Paths, HaveAGrhIfEitherInfinibandPortNeedsOne) {
    expect_working_both_ways("mlx5_1", "mlx5_1");
    expect_working_both_ways("mlx5_1", "ib0");
    Node client{"ib0"};
    for (const auto& [name, needs_grh] : {std::pair{"ib0", 0}, {"mlx5_1", 1}}) {
        Node server{name};
        connect(client, client.make_ep(), server, server.ep);
        EXPECT_EQ(device::newest_queue_pair().attributes.ah_attr.is_global, needs_grh) << name;
        server.close();
        next_event(client.connections);
    }
}

TEST_P(Paths, WaitForAnAckAtLeastAsLongAsTheCardMayDelayIt) {
    for (const auto& [setting, timeout] : {std::pair{"10", 16}, {"18", 18}, {"0", 0}}) {
        const Setting timer{"DAPL_ACK_TIMER", setting};
        Node node{"mlx5_0"};
        connect(node, node.ep, node, node.make_ep());
        EXPECT_EQ(device::newest_queue_pair().attributes.timeout, timeout);
    }
}

TEST_P(Paths, AreRefusedAloudWhileThePortIsDownAndWorkWhenItIsBack) {
    Node client{"ib0"};
    Node server{"mlx5_1"};
    const std::string log = log_of([&] {
        device::set_port_state({"ib0"}, IBV_PORT_DOWN);
        client.start_connect(client.ep, server, {}, 100'000);
        expect_event(client.connections, is_ucm() ? DAT_CONNECTION_EVENT_TIMED_OUT : DAT_CONNECTION_EVENT_UNREACHABLE);
    });
    EXPECT_TRUE(contains(log, "port 1 of ib0 is down")) << log;
    expect_port_report(client);

    device::set_port_state({"ib0"}, IBV_PORT_ACTIVE);
    expect_working_connection(client, server);
    expect_working_connection(server, client);
    EXPECT_TRUE(stays_empty(client.async_events) && stays_empty(server.async_events));
}

TEST_P(Paths, FollowANewLidAndSayThatTheOldOneIsLost) {
    Node client{"ib0"};
    Node server{"ib0"};
    expect_working_connection(client, server);
    const std::string log = log_of([&] {
        device::set_lid({"ib0"}, 70);
        expect_port_report(client);
        expect_port_report(server);
    });
    EXPECT_TRUE(contains(log, "port 1 of ib0 has lost the LID that its peers know")) << log;
    expect_working_connection(client, server);
}

TEST_P(Paths, FollowAPartitionKeyThatMoves) {
    const Setting partition{"DAPL_IB_PKEY", "0x8001"};
    Node client{"ib0"};
    Node server{"mlx5_1"};
    device::swap_partition_keys({"ib0"});
    expect_port_report(client);
    DAT_EP_HANDLE ep = client.make_ep();
    connect(client, ep, server, server.ep);
    EXPECT_EQ(device::newest_queue_pair().attributes.pkey_index, 0) << "the key was the second, and is now the first";
    expect_message_passes(client, ep, server, server.ep);
}

TEST_P(Paths, FollowAGidThatMovesInItsTableOrIsReplaced) {
    Node client{"mlx5_0"};
    Node server{"bnxt_re0"};
    expect_working_connection(client, server);
    device::remove_address({"mlx5_0"}, "127.0.0.6");
    expect_port_report(client);
    device::add_address({"mlx5_0"}, "127.0.0.60");
    expect_working_connection(client, server);
    expect_working_connection(server, client);

    device::add_address({"mlx5_0"}, "127.0.0.6");
    expect_working_connection(client, server);
    device::remove_address({"mlx5_0"}, "127.0.0.60");
    expect_working_connection(client, server);
    expect_working_connection(server, client);
    EXPECT_TRUE(stays_empty(client.async_events));
}

INSTANTIATE_TEST_SUITE_P(Each, Paths, testing::Values("libdaploscm.so.2", "libdaploucm.so.2"));

using UcmPaths = OnTestDevice;

Card cut_short(Node& server, size_t size) {
    Card card = card_of(server);
    std::memset(reinterpret_cast<char*>(&card.address) + size, size == 16 ? 0xA5 : 0, sizeof card.address - size);
    return card;
}

TEST_F(UcmPaths, ReachAPortThatNeedsAGrhByTheFirstSixteenBytesOfItsAddress) {
    Node server{"mlx5-vf-ucm"};
    for (const char* adapter : {"mlx5-vf-ucm", "test-ucm"}) {
        Node client{adapter};
        server.ep = server.make_ep();
        start_connect(client.ep, cut_short(server, 16));
        accept_next(server);
        expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        expect_message_passes(client, client.ep, server, server.ep);
        must(dat_ep_free(server.ep));
        next_event(server.connections);
    }
}

TEST_F(UcmPaths, RefuseAnAddressWithoutTheGidThatTheyNeed) {
    Node node{"mlx5-vf-ucm"};
    const std::string log = log_of([&] { EXPECT_ANY_THROW(start_connect(node.ep, cut_short(node, 8))); });
    EXPECT_TRUE(contains(log, "needs a GRH")) << log;
}

TEST_F(UcmPaths, WorkAgainAfterASendFromAGidThatHadJustGone) {
    const Setting quiet{"DAPL_LOG", "silent"};
    Node client{"mlx5-ucm"};
    Node server{"mlx5-ucm"};
    const Card first = card_of(server);
    device::set({.work_time = 100ms});
    client.start_connect(client.ep, server, {}, 300'000);
    device::remove_address({"mlx5_0"}, "127.0.0.6");
    expect_event(client.connections, DAT_CONNECTION_EVENT_TIMED_OUT);

    device::set({});
    device::add_address({"mlx5_0"}, "127.0.0.6");
    ASSERT_TRUE(eventually(
        [&] { return std::memcmp(server.limits.ia_address_ptr, &first.address, sizeof first.address) == 0; }));
    expect_working_connection(client, server);
}

using Bond = OnTestDevice;

TEST_F(Bond, ConnectsByTheCardsOtherPortAfterAFailover) {
    const Setting quiet{"DAPL_LOG", "silent"};
    Node client{"mlx4-cma"};
    Node server{"mlx4-cma"};
    expect_working_connection(client, server);
    device::set_port_state({"mlx4_0", 1}, IBV_PORT_DOWN);
    device::remove_address({"mlx4_0", 1}, "127.0.0.4");
    device::add_address({"mlx4_0", 2}, "127.0.0.4");
    expect_working_connection(client, server);
    EXPECT_EQ(device::newest_queue_pair().attributes.port_num, 2);
}

}  // namespace
}  // namespace test
