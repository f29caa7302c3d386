// What ofi promises beyond the conformance suite. DAPL_TEST_ADAPTER names an adapter on it.
#include <csignal>
#include <fstream>
#include <set>
#include <thread>

#include "providers/ofi/frame.h"
#include "test/support/fixtures.h"
#include "test/support/remote.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Ofi = Connected;
using dapl::ofi::greeting;

/// A plain TCP client of the node's service point.
class RawClient {
public:
    explicit RawClient(Node& server) {
        sockaddr_in address = *reinterpret_cast<sockaddr_in*>(server.limits.ia_address_ptr);
        address.sin_port = htons(server.listen());
        require(::connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "it listens");
    }
    ~RawClient() { close(socket_); }
    RawClient(const RawClient&) = delete;
    RawClient& operator=(const RawClient&) = delete;

    void say(const std::vector<uint8_t>& bytes) const { ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }
    void wait_until_hung_up() const {
        for (char byte = 0; recv(socket_, &byte, 1, 0) > 0;) {}
    }

private:
    int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

/// How libfabric's tcp provider starts a connection, announcing so many bytes.
std::vector<uint8_t> opening(uint8_t announced, const std::string& bytes) {
    std::vector<uint8_t> message(32);
    message[0] = 3;
    message[3] = announced;
    message[24] = 1;
    message.insert(message.end(), bytes.begin(), bytes.end());
    return message;
}

void exchange(Node& client, DAT_EP_HANDLE from, Node& server, DAT_EP_HANDLE to) {
    Buffer& inbox = server.buffer(5000);
    must(receive(to, inbox.local()));
    must(send(from, client.buffer(pattern(5000)).local()));
    expect_success(server.receives);
    expect_success(client.requests);
    EXPECT_TRUE(inbox.bytes == pattern(5000));
}

TEST_F(Ofi, GarbageOrSilenceOnAListeningPortAffectsNoConnectionAndLeavesNothing) {
    const size_t descriptors = open_descriptors();
    {
        const RawClient silent{server};
        for (const auto& garbage :
             {pattern(1), pattern(31), pattern(32), pattern(100'000), opening(8, "half"), opening(8, "somebody")}) {
            const RawClient raw{server};
            raw.say(garbage);
            exchange(client, client.ep, server, server.ep);
            raw.wait_until_hung_up();
        }
        // This one gets as far as the frames.
        const RawClient raw{server};
        raw.say(opening(greeting.size(), {greeting.begin(), greeting.end()}));
        std::vector<uint8_t> message{3, 0, 0, 0, 0, 0, 16, 0, 16 + 32, 0, 0, 0, 0, 0, 0, 0};
        message.resize(16 + 32, 0xEE);
        raw.say(message);
        raw.wait_until_hung_up();
    }
    EXPECT_TRUE(eventually([&] { return open_descriptors() == descriptors; }));
    EXPECT_TRUE(stays_empty(server.arrivals));
    exchange(client, client.ep, server, server.ep);
    connect(client, client.make_ep(), server, server.make_ep());
}

TEST_F(Ofi, OpeningThatEndsAfterItsHeaderAffectsNoConnection) {
    const RawClient raw{server};
    raw.say(opening(8, ""));
    exchange(client, client.ep, server, server.ep);
    connect(client, client.make_ep(), server, server.make_ep());
}

TEST_F(Ofi, OpeningThatEndsAfterItsHeaderLeavesNothing) {
    if (server.has_new_libfabric()) GTEST_SKIP() << "libfabric 1.18 and later forget its socket without closing it";
    const size_t descriptors = open_descriptors();
    {
        const RawClient raw{server};
        raw.say(opening(8, ""));
        raw.wait_until_hung_up();
    }
    EXPECT_TRUE(eventually([&] { return open_descriptors() == descriptors; }));
}

TEST_F(Ofi, PeerOfAnotherVersionIsRefusedWithAMessageThatSaysSo) {
    for (const auto& [hello, version] : {std::pair{"daplofi1", "version 1 "}, {"daplofi1\7", "version 7 "}}) {
        const std::string said = log_of([&, hello = std::string{hello}] {
            const RawClient raw{server};
            raw.say(opening(hello.size(), hello));
            raw.wait_until_hung_up();
        });
        EXPECT_TRUE(contains(said, "cannot accept the connection from 127.0.0.1 port ")) << said;
        EXPECT_TRUE(contains(said, version)) << said;
    }
    EXPECT_TRUE(stays_empty(server.arrivals));
}

TEST_F(Ofi, MessageOfEverySmallSizeArrivesWholeAfterALongerOne) {
    Buffer& inbox = server.buffer(4200);
    Buffer& outbox = client.buffer(pattern(4200));
    for (size_t size = 4200; size > 0; size -= size > 200 && size < 4080 ? 97 : 1) {
        std::ranges::fill(inbox.bytes, 0);
        must(receive(server.ep, inbox.local()));
        must(send(client.ep, outbox.local(0, size)));
        ASSERT_EQ(expect_success(server.receives).transfered_length, size);
        ASSERT_TRUE(std::ranges::equal(std::span{inbox.bytes}.first(size), std::span{outbox.bytes}.first(size)));
        expect_success(client.requests);
    }
}

TEST_F(Ofi, ListensOnlyAtItsOwnAddress) {
    Card card = card_of(server);
    reinterpret_cast<sockaddr_in&>(card.address).sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
    start_connect(client.make_ep(), card);
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(Ofi, KeysFollowNoPattern) {
    std::set<uint32_t> steps;
    uint32_t last = 0;
    std::array<int, 32> ones{};
    for (int count = 0; count < 1000; ++count) {
        Buffer& buffer = server.buffer(8);
        steps.insert(buffer.remote_key - std::exchange(last, buffer.remote_key));
        for (size_t bit = 0; bit < ones.size(); ++bit) ones[bit] += static_cast<int>(last >> bit & 1);
        must(dat_lmr_free(buffer.lmr));
    }
    EXPECT_GT(steps.size(), 990U);
    for (const int count : ones) EXPECT_NEAR(count, 500, 150);
}

TEST_F(Ofi, SendThatWaitsForAReceiveHoldsUpNothingInTheOtherDirection) {
    Buffer& source = client.buffer(pattern(3 << 20));
    Buffer& inbox = server.buffer(3 << 20);
    must(send(client.ep, source.local()));
    must(read(client.ep, client.buffer(8).local(), inbox.remote()));
    exchange(server, server.ep, client, client.ep);
    must(read(server.ep, server.buffer(1 << 20).local(), source.remote()));
    expect_success(server.requests);

    must(receive(server.ep, inbox.local()));
    for (int count = 0; count < 2; ++count) expect_success(client.requests);
    EXPECT_TRUE(inbox.bytes == source.bytes);
}

TEST_F(Ofi, GoodReadKeepsItsResultWhenALaterWriteIsRefused) {
    Buffer& source = server.buffer(pattern(8 << 20));
    Buffer& copy = client.buffer(8 << 20);
    must(read(client.ep, copy.local(), source.remote(), 1));
    must(write(client.ep, client.buffer(16).local(), server.buffer(8).remote(), 2));
    must(send(client.ep, client.buffer(8).local(), 3));
    uint64_t value = 0;
    for (const auto status : {DAT_DTO_SUCCESS, DAT_DTO_ERR_REMOTE_ACCESS, DAT_DTO_ERR_FLUSHED}) {
        const auto completion = next_completion(client.requests);
        EXPECT_EQ(std::pair(completion.user_cookie.as_64, completion.status), std::pair(++value, status));
    }
    EXPECT_TRUE(copy.bytes == source.bytes);
    for (const Node* node : {&client, &server}) expect_event(node->connections, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_F(Ofi, MoreReadsThanMayBeOutstandingAllComplete) {
    constexpr int count = 4 * dapl::ofi::max_outstanding_reads;
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_request_dtos = count;
    DAT_EP_HANDLE ep = client.make_ep(&attributes);
    connect(client, ep, server, server.make_ep());
    Buffer& source = server.buffer(pattern(300'000));
    Buffer& copy = client.buffer(300'000);
    for (int index = 0; index < count; ++index) must(read(ep, copy.local(), source.remote()));
    for (int index = 0; index < count; ++index) expect_success(client.requests);
    EXPECT_TRUE(copy.bytes == source.bytes);
}

TEST(OfiPeer, WritingWithoutPauseNeverTouchesAFreedRegion) {
    for (int round = 0; round < 10; ++round) {
        Pipe cards;
        Child writer{[&] { write_without_pause(cards.take<Card>()); }};
        Node target;
        Buffer& memory = target.buffer(8 << 20);
        cards.put(card_of(target, memory.remote()));
        accept_next(target);
        ASSERT_TRUE(eventually([&] { return std::atomic_ref{memory.bytes[round * 800'000]} != 0; }));
        must(dat_lmr_free(memory.lmr));
        std::fill(memory.bytes.begin(), memory.bytes.end(), 0);
        EXPECT_EQ(writer.wait(), 0);
        EXPECT_TRUE(memory.is_untouched());
    }
}

TEST(OfiPeer, HalfArrivedMessageNeverTouchesAFreedRegionWhateverTheTargetDoesNext) {
    constexpr size_t size = 4 << 20;
    for (int round = 0; round < 12; ++round) {
        Pipe cards;
        Child writer{[&] { write_without_pause(cards.take<Card>()); }};
        Node target;
        Node bystander;
        DAT_EP_HANDLE other = target.make_ep();
        connect(bystander, bystander.ep, target, other);
        const DAT_LMR_TRIPLET note = target.buffer(8).local();
        Buffer& memory = target.buffer(size);
        cards.put(card_of(target, memory.remote()));
        accept_next(target);
        // A target that polls has the link to itself, so the rest of the message waits for its next call.
        const auto deadline = Clock::now() + 20s;
        for (DAT_EVENT event; std::atomic_ref{memory.bytes[size / 8]} == 0 && Clock::now() < deadline;)
            dat_evd_dequeue(target.requests, &event);
        ASSERT_NE(std::atomic_ref{memory.bytes[size / 8]}, 0);
        must(dat_lmr_free(memory.lmr));
        std::fill(memory.bytes.begin(), memory.bytes.end(), 0);
        if (round % 4 == 1) must(send(other, note));
        if (round % 4 == 2) target.start_connect(target.make_ep(), bystander);
        if (round % 4 == 3) must(dat_ep_free(other));
        EXPECT_EQ(writer.wait(), 0);
        EXPECT_TRUE(memory.is_untouched());
    }
}

TEST(OfiPeer, SmallPostsToAStoppedPeerTakeLittleMemoryAndAllComplete) {
    constexpr int count = 60'000;
    constexpr size_t size = 90;
    Remote remote{[](Node& node, Buffer&) { accept_next(node); }, count * size};
    Node client;
    client.requests = client.make_evd(DAT_EVD_DTO_FLAG, count);
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_request_dtos = count;
    attributes.max_request_iov = attributes.max_rdma_write_iov = attributes.max_rdma_read_iov = 1;
    client.ep = client.make_ep(&attributes);
    remote.connect(client);
    Buffer& source = client.buffer(pattern(count * size));

    remote.child.stop();
    const long before = memory_figure("VmRSS");
    DAT_RMR_TRIPLET target = remote.card.memory;
    for (int index = 0; index < count; ++index, target.virtual_address += size) {
        target.segment_length = size;
        must(write(client.ep, source.local(index * size, size), target, index));
        // After two polls a post has left, so each has a packet to itself.
        for (int poll = 0; poll < 2; ++poll) {
            DAT_EVENT event;
            ASSERT_EQ(DAT_GET_TYPE(dat_evd_dequeue(client.requests, &event)), DAT_QUEUE_EMPTY);
        }
    }
    EXPECT_LT(memory_figure("VmRSS") - before, 24 * 1024);  // Half of that is the EP's own queue.
    remote.child.signal(SIGCONT);
    for (uint64_t index = 0; index < count; ++index)
        ASSERT_EQ(expect_success(client.requests).user_cookie.as_64, index);
    Buffer& copy = client.buffer(count * size);
    must(read(client.ep, copy.local(), remote.card.memory));
    expect_success(client.requests);
    EXPECT_TRUE(copy.bytes == source.bytes);
}

TEST_F(Ofi, BurstOfPostsLeavesThoughTheSenderMakesNoFurtherCall) {
    const size_t count = client.defaults().max_request_dtos / 2;
    ASSERT_GT(count, 4U);
    const Buffer& source = client.buffer(pattern(count));
    Buffer& target = server.buffer(count);
    for (const int polls : {0, 1000}) {
        std::ranges::fill(target.bytes, 0);
        DAT_EVENT event;
        for (int poll = 0; poll < polls; ++poll) dat_evd_dequeue(client.requests, &event);
        for (size_t index = 0; index < count; ++index)
            must(write(client.ep, source.local(index, 1), target.remote(index, 1), 0, DAT_COMPLETION_SUPPRESS_FLAG));
        ASSERT_TRUE(eventually([&] { return std::atomic_ref{target.bytes.back()} != 0; }));
        EXPECT_TRUE(target.bytes == source.bytes);
        exchange(client, client.ep, server, server.ep);
    }
}

TEST_F(Ofi, SendCompletesThoughItsReceiverStopsPollingAtOnce) {
    const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
    const DAT_LMR_TRIPLET outbox = client.buffer(8).local();
    for (int round = 0; round < 5; ++round) {
        DAT_EVENT event;
        must(receive(server.ep, inbox));
        for (int poll = 0; poll < 1000; ++poll) dat_evd_dequeue(server.receives, &event);
        must(send(client.ep, outbox));
        ASSERT_TRUE(eventually([&] { return dat_evd_dequeue(server.receives, &event) == DAT_SUCCESS; }));
        expect_success(client.requests);
    }
}

TEST(OfiPeer, LargeMessagesArriveWholeAfterTheBuffersHaveShrunk) {
    const Setting timeout{"DAPL_OFI_TIMEOUT_MS", "1000"};
    Node client;
    Node server;
    connect(client, client.ep, server, server.ep);
    for (int round = 0; round < 2; ++round) {
        exchange(client, client.ep, server, server.ep);
        expect_idle_wait(client.connections, 500'000);
    }
    exchange(client, client.ep, server, server.ep);
}

TEST_F(Ofi, ManyConnectionsAllCarryDataAndLeaveNothing) {
    const size_t descriptors = open_descriptors();
    std::vector<std::pair<DAT_EP_HANDLE, DAT_EP_HANDLE>> pairs;
    while (pairs.size() < 150) {
        pairs.emplace_back(client.make_ep(), server.make_ep());
        connect(client, pairs.back().first, server, pairs.back().second);
    }
    for (size_t step = 0; step < pairs.size(); ++step) {
        const auto [from, to] = pairs[step * 37 % pairs.size()];
        exchange(client, from, server, to);
        exchange(server, to, client, from);
    }
    for (const auto& [from, to] : pairs) {
        must(dat_ep_free(from));
        for (const Node* node : {&client, &server}) expect_event(node->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        must(dat_ep_free(to));
    }
    EXPECT_TRUE(eventually([&] { return open_descriptors() == descriptors; }));
}

TEST_F(Ofi, DataLandsUnaskedOnEveryConnectionAsOthersComeAndGo) {
    const Buffer& message = client.buffer(pattern(3'000'000));
    Buffer& target = server.buffer(message.bytes.size());
    std::vector<std::pair<DAT_EP_HANDLE, DAT_EP_HANDLE>> pairs{{client.ep, server.ep}};
    const auto write_on_each = [&] {
        for (const auto& [from, to] : pairs) {
            std::ranges::fill(target.bytes, 0);
            must(write(from, message.local(), target.remote()));
            expect_success(client.requests);
            EXPECT_TRUE(target.bytes == message.bytes);
        }
    };
    for (int round = 0; round < 2; ++round) {
        while (pairs.size() < 7) {
            pairs.emplace_back(client.make_ep(), server.make_ep());
            connect(client, pairs.back().first, server, pairs.back().second);
        }
        while (!pairs.empty()) {
            write_on_each();
            must(dat_ep_free(pairs.front().first));
            for (const Node* node : {&client, &server})
                expect_event(node->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
            must(dat_ep_free(pairs.front().second));
            pairs.erase(pairs.begin());
            if (pairs.size() % 3 == 0) expect_idle_wait(server.connections, 100'000);
        }
    }
}

TEST(OfiPeer, IdleUsesNoProcessorAndSilentBreaksWithinTheTimeout) {
    const Setting timeout{"DAPL_OFI_TIMEOUT_MS", "1000"};
    Remote remote{[](Node& node, Buffer&) { accept_next(node); }};
    Node client;
    remote.connect(client);
    expect_idle_wait(client.connections, 1'500'000);

    remote.child.stop();
    const auto start = Clock::now();
    expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_LT(Clock::now() - start, 1500ms);
}

TEST(OfiLibrary, LeavesSignalHandlersAloneAndNamesAProviderThatItLacks) {
    const TemporaryConf conf{conf_line("plain", "libdaplofi.so.2", "lo 0") +
                             conf_line("odd", "libdaplofi.so.2", "lo 0 nonesuch")};
    EXPECT_DAT(try_open("plain"), DAT_SUCCESS);
    for (const int number : {SIGTERM, SIGSEGV, SIGABRT}) {
        struct sigaction action {};
        sigaction(number, nullptr, &action);
        EXPECT_EQ(action.sa_handler, SIG_DFL);
    }
    EXPECT_TRUE(contains(log_of([] { EXPECT_DAT(try_open("odd"), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE); }),
                         "no provider \"nonesuch\""));
}

}  // namespace
}  // namespace test
