// What the fabric carrier promises beyond the conformance suite. DAPL_TEST_ADAPTER names an adapter on it.
#include <linux/tcp.h>

#include <fstream>
#include <sstream>
#include <thread>

#include "test/support/fixtures.h"
#include "test/support/live_log.h"
#include "test/support/remote.h"

namespace test {
namespace {

using namespace std::chrono_literals;

constexpr size_t mib = 1 << 20;

void accept_one(Node& node, Buffer& /*memory*/) { accept_next(node); }

DAT_EP_HANDLE connect_new_ep(Node& client, const Remote& remote) {
    client.ep = client.make_ep();
    remote.connect(client);
    return client.ep;
}

/// Writes to the remote's memory, and reads that back.
void expect_data_passes(Node& client, DAT_EP_HANDLE ep, const Card& card, unsigned seed = 1) {
    const Buffer& source = client.buffer(pattern(card.memory.segment_length, seed));
    const Buffer& copy = client.buffer(card.memory.segment_length);
    must(write(ep, source.local(), card.memory));
    must(read(ep, copy.local(), card.memory));
    for (int count = 0; count < 2; ++count) EXPECT_EQ(expect_success(client.requests).ep_handle, ep);
    EXPECT_TRUE(copy.bytes == source.bytes);
}

/// What the sockets of this process that lead to that port have carried, in both directions.
uint64_t socket_bytes(uint16_t port) {
    uint64_t bytes = 0;
    for (int each = 0; each < 1024; ++each) {
        sockaddr_in peer{};
        tcp_info info{};
        socklen_t peer_size = sizeof peer;
        socklen_t info_size = sizeof info;
        if (getpeername(each, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0 && ntohs(peer.sin_port) == port &&
            getsockopt(each, IPPROTO_TCP, TCP_INFO, &info, &info_size) == 0)
            bytes += info.tcpi_bytes_acked + info.tcpi_bytes_received;
    }
    return bytes;
}

/// The size of the carrier's buffers, which are the only anonymous memory that a fork does not copy.
long pool_kib() {
    std::ifstream maps{"/proc/self/smaps"};
    long total = 0;
    long size = 0;
    for (std::string line; std::getline(maps, line);) {
        if (line.starts_with("Size:")) size = std::stol(line.substr(5));
        if (line.starts_with("VmFlags:") && contains(line, " dc ") && !contains(line, " sh ")) total += size;
    }
    return total;
}

TEST(Fabric, CarriesTheDataWhileTheSocketCarriesNextToNothing) {
    const Remote remote{accept_one, 8 * mib};
    Node client;
    expect_data_passes(client, connect_new_ep(client, remote), remote.card);
    const uint64_t bytes = socket_bytes(remote.card.qualifier);
    EXPECT_GT(bytes, 0U);
    EXPECT_LT(bytes, 2048U);
}

TEST(Fabric, HasOnePoolHoweverManyPeersThereAre) {
    std::list<Remote> remotes;
    while (remotes.size() < 6) remotes.emplace_back(accept_one, mib);
    Node client;
    const long before = pool_kib();
    EXPECT_GT(before, 0);
    for (const Remote& each : remotes) expect_data_passes(client, connect_new_ep(client, each), each.card);
    EXPECT_LE(pool_kib(), before + 64);  // A provider for verbs has a few pages of its own for each peer.
}

TEST(Fabric, LandsDataWhileTheTargetMakesNoCallAndThenUsesNextToNoProcessor) {
    const Pipe go;
    const Remote remote{[&](Node& node, Buffer&) {
        accept_next(node);
        const Card card = go.take<Card>();
        must(write(node.ep, node.buffer(pattern(mib)).local(), card.memory));
    }};
    Node client;
    const Buffer& target = client.buffer(mib);
    remote.connect(client);
    std::this_thread::sleep_for(300ms);  // Its polls grow rare.
    go.put(Card{{}, 0, target.remote()});
    const volatile uint8_t& last = target.bytes.back();
    ASSERT_TRUE(eventually([&] { return last != 0; }));
    EXPECT_TRUE(target.bytes == pattern(mib));
    expect_idle_wait(client.receives, 1'000'000);
}

TEST(Fabric, GivesANewConnectionNothingOfAnOldOne) {
    constexpr unsigned rounds = 20;
    Remote remote{[](Node& node, Buffer& memory) {
        for (unsigned round = 0; round < rounds; ++round) {
            Buffer& inbox = node.buffer(100);
            must(receive(node.ep, inbox.local()));
            for (int count = 0; count < 4; ++count) must(receive(node.ep, memory.local()));
            must(dat_cr_accept(node.next_request(), node.ep, 0, nullptr));
            require(expect_success(node.receives).transfered_length == 100 && inbox.bytes == pattern(100, round),
                    "the first message is that of this connection");
            for (int count = 0; count < 4; ++count) next_completion(node.receives);
            expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
            expect_event(node.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
            must(dat_ep_reset(node.ep));
        }
        node.close();
        _exit(0);
    }};
    Node client;
    const Buffer& long_one = client.buffer(pattern(mib));
    for (unsigned round = 0; round < rounds; ++round) {
        remote.connect(client);
        must(send(client.ep, client.buffer(pattern(100, round)).local()));
        expect_success(client.requests);
        for (int count = 0; count < 3; ++count) must(send(client.ep, long_one.local()));
        must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
        for (int count = 0; count < 3; ++count) next_completion(client.requests);
        expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        must(dat_ep_reset(client.ep));
    }
    EXPECT_EQ(remote.child.wait(), 0);
}

/// Six peers that can hold all of our buffers between them, and one that stays healthy.
struct FabricPeers : testing::Test {
    static constexpr int writes = 4;

    FabricPeers() {
        while (victims.size() < 6) victims.emplace_back(accept_one, mib);
        client.emplace();
        healthy_ep = connect_new_ep(*client, healthy);
        source = &client->buffer(pattern(mib, 7));
    }

    /// Each is stopped, and is then sent more than its window.
    void stop_and_flood() {
        for (const Remote& each : victims) {
            eps.push_back(connect_new_ep(*client, each));
            expect_data_passes(*client, eps.back(), each.card);
        }
        auto ep = eps.begin();
        for (const Remote& each : victims) {
            each.child.stop();
            for (int count = 0; count < writes; ++count) must(write(*ep, source->local(), each.card.memory, count));
            ++ep;
        }
    }

    void expect_each_write_to_end_with(DAT_DTO_COMPLETION_STATUS status) {
        std::map<DAT_EP_HANDLE, uint64_t> ended;
        for (size_t count = 0; count < writes * victims.size(); ++count) {
            const auto completion = next_completion(client->requests);
            EXPECT_EQ(completion.status, status);
            EXPECT_EQ(completion.user_cookie.as_64, ended[completion.ep_handle]++);
        }
    }

    const Setting timeout{"DAPL_OFI_TIMEOUT_MS", "2000"};
    const Remote healthy{accept_one, mib};
    std::list<Remote> victims;
    std::optional<Node> client;
    DAT_EP_HANDLE healthy_ep{};
    std::vector<DAT_EP_HANDLE> eps;
    const Buffer* source{};
};

TEST_F(FabricPeers, ThatAreStoppedHoldUpNoOtherAndLoseNothing) {
    const long pool = pool_kib();
    stop_and_flood();
    expect_data_passes(*client, healthy_ep, healthy.card);
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    EXPECT_DAT(dat_evd_wait(client->connections, 4'500'000, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
    EXPECT_LT(pool_kib(), 2 * pool);

    for (const Remote& each : victims) each.child.signal(SIGCONT);
    expect_each_write_to_end_with(DAT_DTO_SUCCESS);
    auto ep = eps.begin();
    for (const Remote& each : victims) {
        const Buffer& copy = client->buffer(mib);
        must(read(*ep++, copy.local(), each.card.memory));
        expect_success(client->requests);
        EXPECT_TRUE(copy.bytes == source->bytes);
    }
}

TEST_F(FabricPeers, ThatAreKilledBreakOnlyTheirOwnConnections) {
    stop_and_flood();
    const LiveLog log;
    for (const Remote& each : victims) each.child.signal(SIGKILL);
    for (size_t count = 0; count < victims.size(); ++count)
        expect_event(client->connections, DAT_CONNECTION_EVENT_BROKEN);
    expect_each_write_to_end_with(DAT_DTO_ERR_FLUSHED);
    EXPECT_TRUE(contains(log.await(1).at(0), "the peer has gone without disconnecting")) << log.lines().at(0);
    expect_data_passes(*client, healthy_ep, healthy.card);
}

TEST(FabricSenders, ThatAreStoppedInTheMiddleOfTheirPacketsHoldUpNoOther) {
    const Remote healthy{accept_one, mib};
    const Pipe cards;
    std::list<Child> senders;
    while (senders.size() < 6) senders.emplace_back([&] { write_without_pause(cards.take<Card>()); });
    Node node;
    DAT_EP_HANDLE healthy_ep = connect_new_ep(node, healthy);
    for (size_t count = 0; count < senders.size(); ++count) {
        const Buffer& target = node.buffer(4 * mib);
        node.ep = node.make_ep();
        cards.put(card_of(node, target.remote()));
        accept_next(node);
        const volatile uint8_t& last = target.bytes.back();
        ASSERT_TRUE(eventually([&] { return last != 0; }));
    }
    for (const Child& each : senders) each.stop();
    expect_data_passes(node, healthy_ep, healthy.card);
    EXPECT_TRUE(stays_empty(node.connections));
}

/// Its address vector has room for 16.
TEST(StrictFabric, ServesMorePeersInTurnThanItsAddressVectorHolds) {
    const Setting own_devices{"DAPL_SHARED_OPENS", "0"};
    Node server;
    Node faithful;
    connect(faithful, faithful.ep, server, server.ep);
    for (int count = 0; count < 40; ++count) {
        Node client;
        DAT_EP_HANDLE ep = server.make_ep();
        connect(client, client.ep, server, ep);
        expect_message_passes(server, ep, client, client.ep);
        client.close();
        expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        must(dat_ep_free(ep));
    }
    expect_message_passes(server, server.ep, faithful, faithful.ep);
}

/// Slingshot has only some hundreds of addresses for each card.
TEST(StrictFabric, TellsAPeerFromAnEarlierOneWithTheSameAddress) {
    const Setting own_devices{"DAPL_SHARED_OPENS", "0"};
    Node server;
    const Setting address{"TEST_FABRIC_ADDRESS", "7"};
    for (int count = 0; count < 3; ++count) {
        Node client;
        expect_working_connection(client, server);
        client.close();
        expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    }
}

TEST(StrictFabricPacket, ThatIsLostBreaksItsConnectionAndNothingArrivesInItsPlace) {
    const Setting timeout{"DAPL_OFI_TIMEOUT_MS", "2000"};
    const Setting loss{"TEST_FABRIC_LOSES", "1"};
    Node client;
    Node server;
    connect(client, client.ep, server, server.ep);
    const LiveLog log;
    for (unsigned seed = 1; seed <= 2; ++seed) {
        must(receive(server.ep, server.buffer(100).local()));
        must(send(client.ep, client.buffer(pattern(100, seed)).local()));
    }
    expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    for (DAT_EVD_HANDLE evd : {client.requests, client.requests, server.receives, server.receives})
        EXPECT_EQ(next_completion(evd).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_TRUE(contains(log.await(1).at(0), "the fabric has brought it nothing")) << log.lines().at(0);
}

}  // namespace
}  // namespace test
