// The three connection managers. It needs the guest.
#include <arpa/inet.h>

#include <iostream>

#include "providers/openib/wire/message.h"
#include "test/support/fixtures.h"
#include "test/support/remote.h"
#include "test/support/temporary_conf.h"
#include "test/verbs/shim.h"

namespace test {
namespace {

namespace wire = dapl::openib::wire;

void exchange_message(Node& client, DAT_EP_HANDLE from, Node& server, DAT_EP_HANDLE to, size_t size = 5000) {
    Buffer& inbox = server.buffer(size);
    must(receive(to, inbox.local()));
    must(send(from, client.buffer(pattern(size)).local()));
    expect_success(server.receives);
    expect_success(client.requests);
    EXPECT_TRUE(inbox.bytes == pattern(size));
}

void connect_and_exchange(Node& client, Node& server) {
    connect(client, client.ep, server, server.ep);
    exchange_message(client, client.ep, server, server.ep);
}

TEST(Qualifiers, MapToPortsAsTheReferencesDo) {
    struct Case {
        const char* adapter;
        DAT_CONN_QUAL big;
        DAT_CONN_QUAL same;
    };
    for (const auto& [adapter, big, same] :
         {Case{"cma", 100'000, 37'531}, Case{"scm", 100'000, 34'464}, Case{"ucm", 100'000, 34'464}}) {
        Node client{adapter};
        Node server{adapter};
        DAT_PSP_HANDLE psp = nullptr;
        must(dat_psp_create(server.ia, same, server.arrivals, DAT_PSP_CONSUMER_FLAG, &server.psp));
        EXPECT_DAT(dat_psp_create(server.ia, big, server.arrivals, DAT_PSP_CONSUMER_FLAG, &psp), DAT_CONN_QUAL_IN_USE);
        server.qualifier = big;
        connect_and_exchange(client, server);
    }
}

TEST(Roce, UsesTheRoutableGidUnlessOneIsChosen) {
    for (const char* adapter : {"scm", "ucm"}) {
        for (const auto& [chosen, expected] : {std::pair{"", 1}, {"0", 0}, {"1", 1}}) {
            const Setting setting{"DAPL_IB_GID_INDEX", chosen};
            Node client{adapter};
            Node server{adapter};
            connect_and_exchange(client, server);
            EXPECT_EQ(shim::last_path().ah_attr.grh.sgid_index, expected) << adapter;
        }
    }
}

TEST(Roce, SettingsShapeThePathAndTheSmallerMtuWins) {
    const Setting apart{"DAPL_SHARED_OPENS", "0"};  // So each side has its own settings.
    const Setting hops{"DAPL_HOP_LIMIT", "7"};
    const Setting timer{"DAPL_RNR_TIMER", "0x10"};
    for (const char* adapter : {"scm", "ucm"}) {
        for (const bool client_is_smaller : {false, true}) {
            Node large{adapter};
            const Setting mtu{"DAPL_IB_MTU", "1024"};
            Node small{adapter};
            connect_and_exchange(client_is_smaller ? small : large, client_is_smaller ? large : small);
            const ibv_qp_attr path = shim::last_path();
            EXPECT_EQ(std::tuple(path.path_mtu, path.ah_attr.grh.hop_limit, path.min_rnr_timer),
                      std::tuple(IBV_MTU_1024, 7, 16));
        }
    }
}

TEST(Cma, ConnectsOverIpv6) {
    require(std::system("ip address add 2001:db8::1/64 dev rdma1 nodad") == 0, "the address is added");
    const TemporaryConf conf{conf_line("six", "libdaplofa.so.2", "2001:db8::1 0")};
    ASSERT_TRUE(eventually([] { return try_open("six") == DAT_SUCCESS; }));
    {
        Node client{"six"};
        Node server{"six"};
        EXPECT_EQ(server.limits.ia_address_ptr->sa_family, AF_INET6);
        connect_and_exchange(client, server);
    }
    require(std::system("ip address delete 2001:db8::1/64 dev rdma1") == 0, "the address is removed");
}

TEST(Ucm, ReachesAPeerByTheFirstSixteenBytesOfItsAddress) {
    Node client{"ucm"};
    Node server{"ucm"};
    Card card = card_of(server);
    std::memset(reinterpret_cast<char*>(&card.address) + 16, 0, sizeof card.address - 16);
    start_connect(client.ep, card);
    accept_next(server);
    expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    exchange_message(client, client.ep, server, server.ep);
}

TEST(Ucm, SetsUpTwoHundredConnectionsThoughAFifthOfItsMessagesGoAstray) {
    constexpr uint8_t count = 200;
    const Setting reply{"DAPL_UCM_REP_TIME", "100"};
    const Setting ready{"DAPL_UCM_RTU_TIME", "100"};
    const Setting goodbye{"DAPL_UCM_DREP_TIME", "50"};
    const Setting depth{"DAPL_UCM_QP_SIZE", "4000"};
    Node client{"ucm"};
    Node server{"ucm"};
    std::vector<std::pair<DAT_EP_HANDLE, DAT_EP_HANDLE>> pairs;
    for (uint8_t index = 0; index < count; ++index) pairs.emplace_back(client.make_ep(), server.make_ep());

    shim::is_lossy = true;
    for (uint8_t index = 0; index < count; ++index) start_connect(pairs[index].first, card_of(server), {&index, 1});
    for (uint8_t index = 0; index < count; ++index) {
        DAT_CR_HANDLE cr = server.next_request();
        DAT_CR_PARAM param{};
        must(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
        must(dat_cr_accept(cr, pairs.at(*static_cast<uint8_t*>(param.private_data)).second, 0, nullptr));
    }
    const auto expect_all = [&](DAT_EVENT_NUMBER number) {
        for (const Node* node : {&client, &server}) {
            for (uint8_t index = 0; index < count; ++index) expect_event(node->connections, number);
        }
    };
    expect_all(DAT_CONNECTION_EVENT_ESTABLISHED);
    for (const auto& [from, to] : pairs) exchange_message(client, from, server, to, 16);
    for (const auto& [from, to] : pairs) must(dat_ep_disconnect(from, DAT_CLOSE_ABRUPT_FLAG));
    expect_all(DAT_CONNECTION_EVENT_DISCONNECTED);
    shim::is_lossy = false;

    for (DAT_EVD_HANDLE evd : {server.arrivals, server.connections, client.connections}) EXPECT_TRUE(stays_empty(evd));
    EXPECT_GT(shim::disturbed_messages, 5 * count / 6);
    std::cout << shim::disturbed_messages << " messages were dropped, repeated or delayed\n";
}

/// A peer of scm that speaks whatever it is told to.
class RawPeer {
public:
    explicit RawPeer(int descriptor = socket(AF_INET, SOCK_STREAM, 0)) : descriptor_{descriptor} {}
    ~RawPeer() { close(descriptor_); }
    RawPeer(const RawPeer&) = delete;
    RawPeer& operator=(const RawPeer&) = delete;

    void dial(Node& server) const { require(at_port_of(::connect, server, server.listen()), "it listens"); }
    void listen(const Node& node, DAT_CONN_QUAL qualifier) const {
        require(at_port_of(::bind, node, qualifier) && ::listen(descriptor_, 4) == 0, "the port is free");
    }
    [[nodiscard]] RawPeer accept() const { return RawPeer{::accept(descriptor_, nullptr, nullptr)}; }
    void say(wire::Bytes bytes) const {
        require(::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes), "it is sent");
    }
    [[nodiscard]] std::vector<uint8_t> hear() const {
        std::vector<uint8_t> bytes(1000);
        bytes.resize(std::max<ssize_t>(recv(descriptor_, bytes.data(), bytes.size(), 0), 0));
        return bytes;
    }

    static wire::Encoded message(uint16_t version, wire::Kind kind) {
        wire::Message message{version, kind};
        message.source = {
            .qp_num = 1000, .gid = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 192, 0, 2, 1}, .queue_type = IBV_QPT_RC};
        message.set_private_data(pattern(10));
        return wire::encode(message, version < 8 ? 150 : 148);
    }

private:
    template <class Call>
    bool at_port_of(Call call, const Node& node, DAT_CONN_QUAL qualifier) const {
        sockaddr_in address = *reinterpret_cast<sockaddr_in*>(node.limits.ia_address_ptr);
        address.sin_port = htons(qualifier + 1000);
        return call(descriptor_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
    }

    int descriptor_;
};

TEST(Scm, AnswersEachVersionInKindHoweverSlowlyItSpeaks) {
    Node server{"scm"};
    for (uint16_t version = 6; version <= 9; ++version) {
        const RawPeer peer;
        peer.dial(server);
        const wire::Encoded request = RawPeer::message(version, wire::Kind::req);
        for (const uint8_t& byte : request.bytes()) peer.say({&byte, 1});

        DAT_CR_HANDLE cr = server.next_request();
        DAT_CR_PARAM param{};
        must(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
        EXPECT_EQ(std::memcmp(param.private_data, pattern(10).data(), 10), 0);
        must(dat_cr_accept(cr, server.make_ep(), 0, nullptr));
        const auto reply = peer.hear();
        ASSERT_EQ(reply.size(), version < 8 ? 150U : 148U);
        EXPECT_EQ(reply[1], version);
        EXPECT_EQ(shim::last_path().path_mtu, IBV_MTU_2048);

        peer.say(std::array<uint8_t, 8>{0, 9, 0, 5, 0, 0, 0xDE, 0xAD});
        expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

TEST(Scm, TriesTheLongHeaderWhenAnOldServerHangsUp) {
    Node client{"scm"};
    const RawPeer listener;
    Card card = card_of(client);
    card.qualifier = 31'999;
    listener.listen(client, card.qualifier);
    start_connect(client.ep, card);
    EXPECT_EQ(listener.accept().hear().size(), 148U);

    const RawPeer peer = listener.accept();
    EXPECT_EQ(peer.hear().size(), 150U);
    peer.say(RawPeer::message(6, wire::Kind::rep).bytes());
    const auto established =
        expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED).event_data.connect_event_data;
    EXPECT_EQ(std::memcmp(established.private_data, pattern(10).data(), 10), 0);
    EXPECT_EQ(peer.hear(), (std::vector<uint8_t>{0, 9, 0, 5}));
}

TEST(Scm, SilentSlowAndGarbledClientsHoldUpNobody) {
    Node client{"scm"};
    Node server{"scm"};
    const std::array<RawPeer, 3> peers{RawPeer{}, RawPeer{}, RawPeer{}};
    for (const RawPeer& peer : peers) peer.dial(server);
    peers[1].say(RawPeer::message(9, wire::Kind::req).bytes().first(100));
    peers[2].say(pattern(200));
    EXPECT_TRUE(peers[2].hear().empty());
    connect_and_exchange(client, server);
}

}  // namespace
}  // namespace test
