// On ofi, the kernel copies to and from the consumer's memory. It may touch none whose LMR has gone, and memory that
// has been unmapped must cost only its connection.
#include <sys/mman.h>

#include <csignal>
#include <deque>
#include <set>

#include "test/support/fixtures.h"
#include "test/support/remote.h"

namespace test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Ofi = Connected;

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

/// Registered memory that can be unmapped.
struct Mapping {
    Mapping(const Node& node, size_t size, uint8_t filling)
        : bytes{static_cast<uint8_t*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
                size} {
        std::ranges::fill(bytes, filling);
        local = {reinterpret_cast<DAT_VADDR>(bytes.data()), static_cast<DAT_SEG_LENGTH>(size), 0};
        remote = {local.virtual_address, local.segment_length, 0};
        must(dat_lmr_create(node.ia, DAT_MEM_TYPE_VIRTUAL, {bytes.data()}, size, node.pz, DAT_MEM_PRIV_ALL_FLAG,
                            DAT_VA_TYPE_VA, &lmr, &local.lmr_context, &remote.rmr_context, nullptr, nullptr));
    }
    ~Mapping() { munmap(bytes.data(), bytes.size()); }
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;

    /// As munmap would, but nothing else can take the place.
    void take_away() const { mprotect(bytes.data(), bytes.size(), PROT_NONE); }

    std::span<uint8_t> bytes;
    DAT_LMR_HANDLE lmr{};
    DAT_LMR_TRIPLET local{};
    DAT_RMR_TRIPLET remote{};
};

enum class Loss { freed_and_overwritten, freed_and_unmapped, only_unmapped };

/// The number is that of the send whose memory goes. With 0, that of all goes, even of the one that is half sent.
struct OfiSendsBehindAStoppedPeer : testing::TestWithParam<std::tuple<Loss, size_t>> {
    static constexpr size_t count = 64;
    static constexpr size_t size = 500'000;
    static constexpr uint8_t later_filling = 0xEE;
};
INSTANTIATE_TEST_SUITE_P(Each, OfiSendsBehindAStoppedPeer,
                         testing::Combine(testing::Values(Loss::freed_and_overwritten, Loss::freed_and_unmapped,
                                                          Loss::only_unmapped),
                                          testing::Values(0, 40)));

TEST_P(OfiSendsBehindAStoppedPeer, SucceedOnlyIfTheyArriveAndFailWhereTheirMemoryHasGone) {
    const auto [loss, victim] = GetParam();
    const auto make_ep = [](Node& node) {
        DAT_EP_ATTR attributes = node.defaults();
        attributes.max_request_dtos = attributes.max_recv_dtos = count;
        node.ep = node.make_ep(&attributes);
    };
    const Pipe arrivals;
    const auto take_messages = [&](Node& node, Buffer& memory) {
        make_ep(node);
        for (size_t index = 0; index < count; ++index) must(receive(node.ep, memory.local(index * size, size)));
        accept_next(node);
        arrivals.put(size_t{});
        size_t whole = 0;
        for (; whole < count && next_completion(node.receives).status == DAT_DTO_SUCCESS; ++whole)
            require(std::ranges::count(std::span{memory.bytes}.subspan(whole * size, size), whole + 1) == size,
                    "it is the next");
        require(std::ranges::count(memory.bytes, later_filling) == 0, "nothing was read after the free");
        arrivals.put(whole);
    };
    const Remote remote{take_messages, count * size};
    Node client;
    make_ep(client);
    remote.connect(client);
    ASSERT_EQ(arrivals.take<size_t>(), 0U);
    remote.child.stop();

    std::deque<Mapping> messages;
    while (messages.size() < count)
        must(send(client.ep, messages.emplace_back(client, size, messages.size() + 1).local));
    for (size_t index = victim; index < (victim == 0 ? count : victim + 1); ++index) {
        const Mapping& each = messages[index];
        if (loss != Loss::only_unmapped) must(dat_lmr_free(each.lmr));
        if (loss == Loss::freed_and_overwritten) std::ranges::fill(each.bytes, later_filling);
        if (loss != Loss::freed_and_overwritten) each.take_away();
    }
    remote.child.signal(SIGCONT);

    size_t succeeded = 0;
    DAT_DTO_COMPLETION_STATUS status{};
    while ((status = next_completion(client.requests).status) == DAT_DTO_SUCCESS) ++succeeded;
    EXPECT_EQ(status, DAT_DTO_ERR_LOCAL_PROTECTION);
    EXPECT_TRUE(victim == 0 || succeeded == victim) << succeeded;
    for (size_t index = succeeded + 1; index < count; ++index)
        EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_FLUSHED);
    expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_EQ(arrivals.take<size_t>(), succeeded);
}

/// The parameter is the size of the request.
struct OfiUnmappedMemory : Connected, testing::WithParamInterface<size_t> {
    void expect_failure(DAT_EVD_HANDLE evd) {
        EXPECT_NE(next_completion(evd).status, DAT_DTO_SUCCESS);
        for (const Node* node : {&client, &server}) expect_event(node->connections, DAT_CONNECTION_EVENT_BROKEN);
        expect_working_connection(client, server);
    }
};
INSTANTIATE_TEST_SUITE_P(LongOnes, OfiUnmappedMemory, testing::Values(100'000, 3 << 20));

TEST_P(OfiUnmappedMemory, AsTheSourceOfAReadFailsIt) {
    const Mapping source{server, GetParam(), 1};
    source.take_away();
    must(read(client.ep, client.buffer(GetParam()).local(), source.remote));
    expect_failure(client.requests);
}

TEST_P(OfiUnmappedMemory, InTheMiddleOfTheTargetOfAWriteFailsIt) {
    const Mapping target{server, GetParam(), 1};
    mprotect(&target.bytes[64 * 1024], 1, PROT_NONE);
    must(write(client.ep, client.buffer(pattern(GetParam())).local(), target.remote));
    expect_failure(client.requests);
}

}  // namespace
}  // namespace test
