// What the data path of ofi promises beyond the conformance suite. DAPL_TEST_ADAPTER names an adapter on it.
#include <malloc.h>

#include <csignal>

#include "providers/ofi/frame.h"
#include "test/support/fixtures.h"
#include "test/support/remote.h"

namespace test {
namespace {

using Ofi = Connected;

void exchange(Node& client, DAT_EP_HANDLE from, Node& server, DAT_EP_HANDLE to) {
    Buffer& inbox = server.buffer(5000);
    must(receive(to, inbox.local()));
    must(send(from, client.buffer(pattern(5000)).local()));
    expect_success(server.receives);
    expect_success(client.requests);
    EXPECT_TRUE(inbox.bytes == pattern(5000));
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

TEST(OfiPeer, BurstOfSmallPostsTakesFewPackets) {
    constexpr int count = 200;
    Remote remote{[](Node& node, Buffer&) { accept_next(node); }};
    Node client;
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_request_dtos = count;
    client.ep = client.make_ep(&attributes);
    remote.connect(client);
    remote.child.stop();  // So the posts outrun their ACKs on any machine.
    const DAT_LMR_TRIPLET source = client.buffer(8).local();
    const long before = tcp_counter("OutSegs");
    for (int index = 0; index < count; ++index) must(write(client.ep, source, remote.card.memory));
    EXPECT_LT(tcp_counter("OutSegs") - before, count / 10);
}

/// How often the threads of this process, other than this one, have gone to sleep.
long sleeps_of_other_threads() {
    rusage all{};
    rusage own{};
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    return all.ru_nvcsw - own.ru_nvcsw;
}

/// The parameter says whether it sleeps on a CNO.
struct OfiSleeper : testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(OnEvdOrCno, OfiSleeper, testing::Bool());

TEST_P(OfiSleeper, IsWokenByItsSocketAndNotByTheServiceThread) {
    Remote remote{[](Node& node, Buffer& memory) {
        accept_next(node);
        for (;;) {
            must(receive(node.ep, memory.local()));
            if (next_completion(node.receives).status != DAT_DTO_SUCCESS) return;
            must(send(node.ep, memory.local(0, 8), 0, DAT_COMPLETION_SUPPRESS_FLAG));
        }
    }};
    Node client;
    DAT_CNO_HANDLE cno = nullptr;
    if (GetParam()) must(dat_cno_create(client.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
    client.receives = client.make_evd(DAT_EVD_DTO_FLAG, 64, cno);
    client.ep = client.make_ep();
    remote.connect(client);
    const DAT_LMR_TRIPLET message = client.buffer(8).local();
    // The service thread still has its ticks, and takes over for a while from a sleeper that has lost its processor.
    EXPECT_TRUE(eventually([&] {
        constexpr int rounds = 500;
        const long before = sleeps_of_other_threads();
        for (int round = 0; round < rounds; ++round) {
            must(receive(client.ep, message));
            must(send(client.ep, message, 0, DAT_COMPLETION_SUPPRESS_FLAG));
            DAT_EVD_HANDLE evd = nullptr;
            if (cno != nullptr) must(dat_cno_wait(cno, patience, &evd));
            expect_success(client.receives);
        }
        return sleeps_of_other_threads() - before < rounds / 10;
    }));
}

TEST_F(Ofi, IdleConnectionUsesNoProcessor) {
    exchange(client, client.ep, server, server.ep);
    expect_idle_wait(client.receives, 1'000'000);
}

TEST_F(Ofi, ConnectionThatHasCarriedLongMessagesKeepsLittleMemory) {
    constexpr long count = 100;
    const Buffer& source = client.buffer(pattern(1 << 20));
    const Buffer& target = server.buffer(1 << 20);
    const auto heap = [] { return static_cast<long>(mallinfo2().uordblks + mallinfo2().hblkhd); };
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_request_dtos = attributes.max_recv_dtos = 16;
    const long before = heap();
    for (int made = 0; made < count; ++made) {
        DAT_EP_HANDLE ep = client.make_ep(&attributes);
        connect(client, ep, server, server.make_ep(&attributes));
        for (const size_t size : {8000, 1 << 20}) must(write(ep, source.local(0, size), target.remote()));
        must(read(ep, source.local(), target.remote()));
        for (int done = 0; done < 3; ++done) expect_success(client.requests);
    }
    EXPECT_LT((heap() - before) / (2 * count), 20 * 1024);
}

}  // namespace
}  // namespace test
