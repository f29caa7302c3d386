#include <sys/mman.h>

#include <array>
#include <future>
#include <map>

#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test {
namespace {

using Transfer = Connected;

/// Reads as a consumer that spins on memory does. The device's write is no race to it.
[[gnu::no_sanitize("thread")]] bool has_landed(const std::vector<uint8_t>& actual, const std::vector<uint8_t>& expected,
                                               bool& is_whole) {
    const volatile uint8_t* bytes = actual.data();
    if (bytes[actual.size() - 1] != expected.back()) return false;
    is_whole = true;
    for (size_t at = actual.size(); at-- > 0;) is_whole = is_whole && bytes[at] == expected[at];
    return true;
}

TEST_F(Transfer, SixteenSegmentsAddUpWhetherShortLongOrEmpty) {
    if (client.segments_up_to(16) < 16) GTEST_SKIP() << "the device lacks room for 16 segments";
    for (const uint32_t last : {10U, 70'000U, 0U}) {
        Buffer& source = client.buffer(pattern(150 + last));
        Buffer& inbox = server.buffer(source.bytes.size());
        std::array<DAT_LMR_TRIPLET, 16> segments{};
        for (size_t index = 0; index < segments.size(); ++index)
            segments[index] = source.local(10 * index, index < 15 ? 10 : last);
        must(receive(server.ep, inbox.local()));
        must(dat_ep_post_send(client.ep, segments.size(), segments.data(), {}, plain));
        EXPECT_EQ(expect_success(client.requests).transfered_length, 150 + last);
        EXPECT_EQ(expect_success(server.receives).transfered_length, 150 + last);
        EXPECT_TRUE(inbox.bytes == source.bytes);
    }
}

TEST_F(Transfer, EachOperationMovesEverySize) {
    for (const size_t size : {1, 8, 32, 33, 64, 65, 201, 4096, 16'385, 32'769, 200'000, 1'048'577}) {
        SCOPED_TRACE(size);
        Buffer& source = client.buffer(pattern(size));
        Buffer& inbox = server.buffer(size + 1);
        Buffer& target = server.buffer(size);
        Buffer& copy = client.buffer(size);
        must(receive(server.ep, inbox.local(), 7));
        must(send(client.ep, source.local(), 1));
        must(write(client.ep, source.local(), target.remote(), 2));
        must(read(client.ep, copy.local(), target.remote(), 3));

        uint64_t value = 0;
        for (const DAT_DTOS operation : {DAT_DTO_SEND, DAT_DTO_RDMA_WRITE, DAT_DTO_RDMA_READ}) {
            const auto done = expect_success(client.requests);
            EXPECT_EQ(std::tuple(done.ep_handle, done.user_cookie.as_64, done.operation, done.transfered_length),
                      std::tuple(client.ep, ++value, operation, size));
        }
        const auto arrived = expect_success(server.receives);
        EXPECT_EQ(std::tuple(arrived.user_cookie.as_64, arrived.operation, arrived.transfered_length),
                  std::tuple(7U, DAT_DTO_RECEIVE, size));
        EXPECT_TRUE(std::equal(source.bytes.begin(), source.bytes.end(), inbox.bytes.begin()) &&
                    inbox.bytes.back() == 0);
        EXPECT_TRUE(copy.bytes == source.bytes);
    }
}

using Segments = TwoNodes;

TEST_F(Segments, FromNoneToTheDevicesLimit) {
    const DAT_COUNT most = client.limits.max_iov_segments_per_dto;
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_recv_iov = attributes.max_request_iov = most;
    DAT_EP_HANDLE from = client.make_ep(&attributes);
    DAT_EP_HANDLE to = server.make_ep(&attributes);
    connect(client, from, server, to);

    for (const size_t size : {40, 5000, 100'000}) {
        for (const DAT_COUNT count : {0, 1, 8, 9, most}) {
            if (count > most) continue;
            SCOPED_TRACE(std::to_string(count) + " segments, " + std::to_string(size) + " bytes");
            const DAT_COUNT read_count = std::min(count, client.limits.max_iov_segments_per_rdma_read);
            Buffer& source = client.buffer(pattern(size, count));
            Buffer& inbox = server.buffer(size);
            Buffer& copy = client.buffer(size);
            const DAT_RMR_TRIPLET target = server.buffer(size).remote();
            must(dat_ep_post_recv(to, count, inbox.pieces(count).data(), {}, plain));
            must(dat_ep_post_send(from, count, source.pieces(count).data(), {}, plain));
            must(dat_ep_post_rdma_write(from, count, source.pieces(count).data(), {}, &target, plain));
            must(dat_ep_post_rdma_read(from, read_count, copy.pieces(read_count).data(), {}, &target, plain));
            for (int done = 0; done < 3; ++done) expect_success(client.requests);
            EXPECT_EQ(expect_success(server.receives).transfered_length, count == 0 ? 0 : size);
            EXPECT_TRUE(count == 0 ? inbox.is_untouched() : inbox.bytes == source.bytes && copy.bytes == source.bytes);
        }
    }
    EXPECT_BAD_ARGUMENT(dat_ep_post_send(from, most + 1, client.buffer(100).pieces(most + 1).data(), {}, plain), 2);
    EXPECT_BAD_ARGUMENT(dat_ep_post_recv(to, most + 1, server.buffer(100).pieces(most + 1).data(), {}, plain), 2);
}

TEST_F(Transfer, EmptySegmentsAreSkippedWhateverTheirKey) {
    Buffer& source = client.buffer(pattern(300));
    std::array<DAT_LMR_TRIPLET, 3> segments{{{}, source.local(), {1, 0, 2}}};
    must(receive(server.ep, server.buffer(300).local()));
    must(dat_ep_post_send(client.ep, 3, segments.data(), {}, plain));
    EXPECT_EQ(expect_success(server.receives).transfered_length, 300U);
}

TEST_F(Transfer, ReadToAnRmrFindsEachOfManyLmrsAndNoneThatHasBeenFreed) {
    const DAT_RMR_TRIPLET source = server.buffer(pattern(8)).remote();
    std::vector<Buffer*> sinks(100);
    for (Buffer*& each : sinks) each = &client.buffer(8);
    for (const Buffer* each : sinks) {
        const DAT_RMR_TRIPLET sink = each->remote();
        must(dat_ep_post_rdma_read_to_rmr(client.ep, &sink, {}, &source, plain));
        expect_success(client.requests);
        EXPECT_EQ(each->bytes, pattern(8));
        must(dat_lmr_free(each->lmr));
        EXPECT_DAT(dat_ep_post_rdma_read_to_rmr(client.ep, &sink, {}, &source, plain), DAT_PRIVILEGES_VIOLATION,
                   DAT_PRIVILEGES_WRITE);
    }
}

TEST_F(Transfer, BadPostsChangeNothing) {
    DAT_LMR_TRIPLET segment = client.buffer(8).local();
    std::vector<DAT_LMR_TRIPLET> too_long(9, {segment.virtual_address, UINT32_MAX, segment.lmr_context});
    EXPECT_BAD_ARGUMENT(dat_ep_post_send(client.ep, -1, &segment, {}, plain), 2);
    EXPECT_BAD_ARGUMENT(dat_ep_post_recv(client.ep, 1, nullptr, {}, plain), 3);
    EXPECT_BAD_ARGUMENT(dat_ep_post_rdma_write(client.ep, 1, &segment, {}, nullptr, plain), 5);
    EXPECT_BAD_ARGUMENT(dat_ep_post_rdma_read(client.ep, 1, &segment, {}, nullptr, plain), 5);
    EXPECT_DAT(dat_ep_post_send(client.ep, client.segments_up_to(9), too_long.data(), {}, plain), DAT_LENGTH_ERROR);
    EXPECT_DAT(send(client.make_ep(), segment), DAT_INVALID_STATE, DAT_INVALID_STATE_EP_UNCONNECTED);

    must(receive(server.ep, server.buffer(8).local()));
    must(send(client.ep, segment, 5));
    EXPECT_EQ(expect_success(client.requests).user_cookie.as_64, 5U);
}

TEST_F(Transfer, PostsNameTheDispatcherOrZoneThatTheirEndpointLacks) {
    const DAT_LMR_TRIPLET segment = client.buffer(8).local();
    DAT_EP_HANDLE ep = nullptr;
    must(dat_ep_create(client.ia, client.pz, client.receives, nullptr, client.connections, nullptr, &ep));
    connect(client, ep, server, server.make_ep());
    EXPECT_DAT(send(ep, segment), DAT_INVALID_STATE, DAT_INVALID_STATE_EP_EVD_REQUEST);
    must(dat_ep_create(client.ia, nullptr, client.receives, nullptr, nullptr, nullptr, &ep));
    EXPECT_DAT(receive(ep, segment), DAT_INVALID_STATE, DAT_INVALID_STATE_EP_PZ);
}

TEST_F(Transfer, SendsWaitForReceivesInOrderAndFillTheQueue) {
    SKIP_WITHOUT_RNR_RETRY(client);
    const int depth = client.defaults().max_request_dtos;
    Buffer& source = client.buffer(pattern(depth));
    for (int index = 0; index < depth; ++index) must(send(client.ep, source.local(index, 1), index));
    EXPECT_DAT(send(client.ep, source.local()), DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    EXPECT_TRUE(stays_empty(client.requests));

    Buffer& inbox = server.buffer(depth);
    for (int index = 0; index < depth; ++index) {
        must(receive(server.ep, inbox.local(index, 1)));
        EXPECT_EQ(expect_success(client.requests).user_cookie.as_64, index);
        expect_success(server.receives);
    }
    EXPECT_EQ(inbox.bytes, source.bytes);
}

TEST_F(Transfer, LaterCompletionStandsForSuppressedOnes) {
    Buffer& source = client.buffer(pattern(8));
    const DAT_RMR_TRIPLET target = server.buffer(8).remote();
    for (uint64_t round = 0; round < 10; ++round) {
        for (int count = 0; count < 15; ++count)
            must(write(client.ep, source.local(), target, 99, DAT_COMPLETION_SUPPRESS_FLAG));
        must(write(client.ep, source.local(), target, round));
        EXPECT_EQ(expect_success(client.requests).user_cookie.as_64, round);
    }
    EXPECT_TRUE(stays_empty(client.requests));
}

TEST_F(Transfer, FenceHoldsASendUntilEarlierReadsHaveLanded) {
    for (const size_t size : {8, 64, 200, 201, 20'000}) {  // The small ones would fit inline.
        Buffer& copy = client.buffer(size);
        Buffer& inbox = server.buffer(size);
        const DAT_RMR_TRIPLET original = server.buffer(pattern(size)).remote();
        must(receive(server.ep, server.buffer(1).local()));
        must(receive(server.ep, inbox.local()));
        must(send(client.ep, copy.local(0, 1)));
        must(read(client.ep, copy.local(), original));
        must(send(client.ep, copy.local(), 0, DAT_COMPLETION_BARRIER_FENCE_FLAG));
        for (int count = 0; count < 2; ++count) expect_success(server.receives);
        EXPECT_TRUE(inbox.bytes == pattern(size)) << size;
    }
}

TEST_F(Transfer, DataLandsLastByteLastWhileNeitherSideMakesACall) {
    for (const size_t size : {8, 3000, 300'000}) {
        for (unsigned round = 0; round < 6; ++round) {
            Buffer& source = client.buffer(pattern(size, round));
            Buffer& target = server.buffer(size);
            const bool is_send = round % 2 == 0;
            // mlx5 brings a small message in its CQE, and only a poll copies it out.
            if (is_send && size <= 64 && server.is_mellanox()) continue;
            if (is_send) must(receive(server.ep, target.local()));
            must(is_send ? send(client.ep, source.local()) : write(client.ep, source.local(), target.remote()));
            bool is_whole = false;
            const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds{patience};
            while (!has_landed(target.bytes, source.bytes, is_whole))
                ASSERT_LT(std::chrono::steady_clock::now(), deadline);
            EXPECT_TRUE(is_whole) << size;
            expect_success(client.requests);
            if (is_send) expect_success(server.receives);
        }
    }
}

TEST_F(Transfer, StackStaticAndMappedMemoryCanBeRegistered) {
    static std::array<uint8_t, 64> in_static;
    std::array<uint8_t, 64> on_stack{};
    void* mapped = mmap(nullptr, 64, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Buffer& source = client.buffer(pattern(64));
    for (void* memory : {static_cast<void*>(in_static.data()), static_cast<void*>(on_stack.data()), mapped}) {
        for (const DAT_VA_TYPE addressing : {DAT_VA_TYPE_VA, DAT_VA_TYPE_ZB}) {
            // Verbs wants a zero-based region on a page boundary.
            if (addressing == DAT_VA_TYPE_ZB && (memory != mapped || server.limits.zb_supported == DAT_FALSE)) continue;
            std::fill_n(static_cast<uint8_t*>(memory), 64, 0);
            DAT_LMR_HANDLE lmr = nullptr;
            DAT_RMR_TRIPLET target{0, 64, 0};
            must(dat_lmr_create(server.ia, DAT_MEM_TYPE_VIRTUAL, {memory}, 64, server.pz, DAT_MEM_PRIV_ALL_FLAG,
                                addressing, &lmr, nullptr, &target.rmr_context, nullptr, &target.virtual_address));
            EXPECT_EQ(target.virtual_address == 0, addressing == DAT_VA_TYPE_ZB);
            must(write(client.ep, source.local(), target));
            expect_success(client.requests);
            must(dat_lmr_free(lmr));
            EXPECT_TRUE(std::equal(source.bytes.begin(), source.bytes.end(), static_cast<uint8_t*>(memory)));
        }
    }
    munmap(mapped, 64);
}

TEST_F(Transfer, DisconnectFlushesPostedWorkInOrderOnBothSides) {
    SKIP_WITHOUT_RNR_RETRY(client);
    const DAT_LMR_TRIPLET outgoing = client.buffer(8).local();
    for (uint64_t value = 0; value < 4; ++value) {
        must(receive(client.ep, outgoing, value));
        must(send(client.ep, outgoing, value, value == 1 ? DAT_COMPLETION_SUPPRESS_FLAG : plain));
    }
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    EXPECT_DAT(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);

    // What is posted now is flushed at once.
    must(receive(client.ep, outgoing, 4));
    must(send(client.ep, outgoing, 4));
    for (DAT_EVD_HANDLE evd : {client.receives, client.requests}) {
        for (uint64_t value = 0; value <= 4; ++value) {
            const auto flushed = next_completion(evd);
            EXPECT_EQ(std::pair(flushed.status, flushed.user_cookie.as_64), std::pair(DAT_DTO_ERR_FLUSHED, value));
        }
        EXPECT_TRUE(stays_empty(evd));
    }
    EXPECT_TRUE(stays_empty(client.connections));
}

TEST_F(Transfer, SuppressedSuccessIsNotFlushedLater) {
    must(receive(server.ep, server.buffer(8).local()));
    must(send(client.ep, client.buffer(8).local(), 0, DAT_COMPLETION_SUPPRESS_FLAG));
    expect_success(server.receives);
    EXPECT_TRUE(stays_empty(client.requests));
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    EXPECT_TRUE(stays_empty(client.requests));
}

TEST_F(Transfer, ReadsCompleteBeforeTheWritesThatFollowThemWhetherLongEmptyOrFenced) {
    const Buffer& source = server.buffer(pattern(1 << 20));
    Buffer& copy = client.buffer(source.bytes.size());
    const DAT_LMR_TRIPLET word = client.buffer(8).local();
    const DAT_RMR_TRIPLET target = server.buffer(8).remote();
    must(read(client.ep, copy.local(), source.remote(), 0));
    must(write(client.ep, word, target, 1));
    must(read(client.ep, copy.local(0, 0), source.remote(), 2));
    must(write(client.ep, word, target, 3));
    for (uint64_t next = 0; next < 4; ++next) EXPECT_EQ(expect_success(client.requests).user_cookie.as_64, next);
    EXPECT_TRUE(copy.bytes == source.bytes);
    must(read(client.ep, word, target, 4, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    EXPECT_EQ(expect_success(client.requests).user_cookie.as_64, 4U);
}

TEST_F(Transfer, SuppressedRequestsAreFlushedBeforeTheConnectionEvent) {
    SKIP_WITHOUT_RNR_RETRY(client);
    const DAT_LMR_TRIPLET source = client.buffer(1000).local();
    for (const int count : {3, client.defaults().max_request_dtos}) {
        for (const bool frees : {false, true}) {
            DAT_EP_HANDLE ep = client.make_ep();
            connect(client, ep, server, server.make_ep());
            for (int index = 0; index < count; ++index) must(send(ep, source, index, DAT_COMPLETION_SUPPRESS_FLAG));
            must(frees ? dat_ep_free(ep) : dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
            for (const Node* node : {&client, &server}) {
                expect_event(node->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
                int flushed = 0;
                for (DAT_EVENT event{}; dat_evd_dequeue(node->requests, &event) == DAT_SUCCESS; ++flushed) {
                    const auto& completion = event.event_data.dto_completion_event_data;
                    EXPECT_EQ(completion.status, DAT_DTO_ERR_FLUSHED);
                    EXPECT_EQ(completion.user_cookie.as_64, static_cast<uint64_t>(flushed));
                }
                EXPECT_EQ(flushed, node == &client ? count : 0);
            }
        }
    }
    EXPECT_TRUE(stays_empty(client.requests));
}

TEST_F(Transfer, GracefulDisconnectLetsRequestsFinish) {
    SKIP_WITHOUT_RNR_RETRY(client);
    Buffer& inbox = server.buffer(50'000);
    const DAT_LMR_TRIPLET source = client.buffer(pattern(50'000)).local();
    must(send(client.ep, source, 0, DAT_COMPLETION_SUPPRESS_FLAG));
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    EXPECT_DAT(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG), DAT_SUCCESS);
    must(send(client.ep, source, 7));

    must(receive(server.ep, inbox.local()));
    expect_success(server.receives);
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    EXPECT_TRUE(inbox.bytes == pattern(50'000));
    const auto late = next_completion(client.requests);
    EXPECT_EQ(std::pair(late.user_cookie.as_64, late.status), std::pair(7UL, DAT_DTO_ERR_FLUSHED));
    EXPECT_TRUE(stays_empty(client.requests));
}

TEST_F(Transfer, GracefulDisconnectDeliversAQueueFullOfSuppressedSends) {
    const int depth = client.defaults().max_request_dtos;
    Buffer& source = client.buffer(pattern(50'000));
    for (int index = 0; index < depth; ++index) must(receive(server.ep, server.buffer(50'000).local()));
    for (int index = 0; index < depth; ++index) must(send(client.ep, source.local(), 0, DAT_COMPLETION_SUPPRESS_FLAG));
    const auto start = std::chrono::steady_clock::now();
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds{5}) << "the drain ran into its deadline";
    for (int index = 0; index < depth; ++index) expect_success(server.receives);
    for (const Buffer& inbox : server.buffers) EXPECT_TRUE(inbox.bytes == source.bytes);
    EXPECT_TRUE(stays_empty(client.requests));
}

TEST_F(Transfer, PeersDisconnectFlushesReceivesWheneverTheyWerePosted) {
    const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
    must(receive(server.ep, inbox, 0));
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    for (uint64_t value = 1; value < 16; ++value) must(receive(server.ep, inbox, value));
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    for (uint64_t value = 0; value < 16; ++value) {
        const auto flushed = next_completion(server.receives);
        EXPECT_EQ(std::pair(flushed.status, flushed.user_cookie.as_64), std::pair(DAT_DTO_ERR_FLUSHED, value));
    }
}

TEST_F(Transfer, ReceiveOfOneEmptySegmentTakesAnEmptyMessage) {
    must(receive(server.ep, server.buffer(8).local(0, 0), 3));
    must(send(client.ep, client.buffer(8).local(0, 0)));
    const auto arrived = expect_success(server.receives);
    EXPECT_EQ(std::pair(arrived.user_cookie.as_64, arrived.transfered_length), std::pair(3UL, 0U));
}

TEST_F(Transfer, ReadOfMoreSegmentsThanAReadMayHaveIsRefusedAndBreaksNothing) {
    const DAT_COUNT count = client.limits.max_iov_segments_per_rdma_read + 1;
    Buffer& copy = client.buffer(1000);
    const DAT_RMR_TRIPLET source = server.buffer(pattern(1000)).remote();
    EXPECT_BAD_ARGUMENT(dat_ep_post_rdma_read(client.ep, count, copy.pieces(count).data(), {}, &source, plain), 2);
    must(read(client.ep, copy.local(), source));
    expect_success(client.requests);
    EXPECT_EQ(copy.bytes, pattern(1000));
}

using ResizedDispatcher = TwoNodes;

TEST_F(ResizedDispatcher, TakesItsNewLengthFromEndpointsMadeBeforeAndAfter) {
    constexpr DAT_COUNT each = 200;
    server.receives = server.make_evd(DAT_EVD_DTO_FLAG, 4);
    DAT_EP_ATTR attributes = server.defaults();
    attributes.max_recv_dtos = each;
    const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
    const DAT_LMR_TRIPLET message = client.buffer(8).local();
    std::vector<std::pair<DAT_EP_HANDLE, DAT_EP_HANDLE>> pairs;
    for (DAT_COUNT count = 1; count <= 3; ++count) {
        const auto [from, to] = pairs.emplace_back(client.make_ep(), server.make_ep(&attributes));
        connect(client, from, server, to);
        for (int index = 0; index < each; ++index) must(receive(to, inbox, index));
        must(dat_evd_resize(server.receives, count * each));
    }
    for (const auto& [from, to] : pairs) {
        for (int index = 0; index < each; ++index) {
            must(send(from, message));
            expect_success(client.requests);
        }
    }
    std::map<DAT_EP_HANDLE, uint64_t> taken;
    for (int index = 0; index < 3 * each; ++index) {
        const auto arrived = expect_success(server.receives);
        ASSERT_EQ(arrived.user_cookie.as_64, taken[arrived.ep_handle]++);
    }
    EXPECT_TRUE(stays_empty(server.async_events));
}

TEST_F(Transfer, MessageLongerThanItsReceiveFailsBothSides) {
    Buffer& inbox = server.buffer(200);
    must(receive(server.ep, inbox.local(0, 100)));
    must(receive(server.ep, inbox.local(0, 100)));
    must(send(client.ep, client.buffer(pattern(101)).local()));
    const DAT_DTO_COMPLETION_STATUS status = next_completion(client.requests).status;
    EXPECT_TRUE(status != DAT_DTO_SUCCESS || client.is_iwarp());
    expect_refusal(client, status, status);
    EXPECT_NE(next_completion(server.receives).status, DAT_DTO_SUCCESS);
    EXPECT_EQ(next_completion(server.receives).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_EQ(inbox.bytes[100], 0);
}

TEST_F(Transfer, WrongLocalKeyFailsAndBreaksTheConnection) {
    Buffer& target = server.buffer(1000);
    DAT_LMR_TRIPLET segment = client.buffer(pattern(1000)).local();
    segment.lmr_context ^= 0x5A5A5A;
    const std::string log = log_of([&] {
        must(write(client.ep, segment, target.remote()));
        // The status is the device's, and soft-RoCE gives the second.
        const auto status = next_completion(client.requests).status;
        EXPECT_TRUE(status == DAT_DTO_ERR_LOCAL_PROTECTION || status == DAT_DTO_ERR_LOCAL_EP) << status;
    });
    EXPECT_TRUE(contains(log, "RDMA write failed")) << log;
    expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_TRUE(target.is_untouched());
}

TEST_F(Transfer, InlineDataNeedsNoKeyAndIsReadDuringItsPost) {
    SKIP_WITHOUT_RNR_RETRY(client);
    const bool is_hfi1_or_qib = client.named("DAT_IB_TRANSPORT_TYPE") == "IB" && !client.is_mellanox();
    const bool is_mana = std::string_view{client.limits.vendor_name} == "0x001414";
    if (is_hfi1_or_qib || is_mana || std::string_view{client.limits.adapter_name} == "roce0")
        GTEST_SKIP() << "this card takes no inline data";
    std::vector<uint8_t> bytes = pattern(48);
    const auto address = reinterpret_cast<DAT_VADDR>(bytes.data());
    std::array<DAT_LMR_TRIPLET, 2> segments{{{address, 10, 0xBAD}, {address + 10, 38, 0}}};
    // With no receive yet, it has to be kept, or sent again.
    must(dat_ep_post_send(client.ep, 2, segments.data(), {}, plain));
    std::ranges::fill(bytes, 0);
    EXPECT_TRUE(stays_empty(client.requests));
    Buffer& inbox = server.buffer(48);
    must(receive(server.ep, inbox.local()));
    expect_success(server.receives);
    expect_success(client.requests);
    EXPECT_EQ(inbox.bytes, pattern(48));
}

enum class Trespass { wrong_key, past_the_end, before_the_start, missing_right, other_zone, freed_region };

struct Protection : Connected, testing::WithParamInterface<std::tuple<Trespass, bool>> {};

TEST_P(Protection, RefusesTheAccessAndTouchesNothing) {
    const auto [trespass, is_write] = GetParam();
    DAT_PZ_HANDLE zone = server.pz;
    if (trespass == Trespass::other_zone) must(dat_pz_create(server.ia, &zone));
    const int withheld = is_write ? DAT_MEM_PRIV_REMOTE_WRITE_FLAG : DAT_MEM_PRIV_REMOTE_READ_FLAG;
    Buffer& target =
        server.buffer(pattern(1000, 1), all_rights & ~(trespass == Trespass::missing_right ? withheld : 0), zone);
    DAT_RMR_TRIPLET remote = target.remote();
    if (trespass == Trespass::wrong_key) remote.rmr_context ^= 0x5A5A5A;
    if (trespass == Trespass::past_the_end) ++remote.virtual_address;
    if (trespass == Trespass::before_the_start) --remote.virtual_address;
    if (trespass == Trespass::freed_region) must(dat_lmr_free(target.lmr));

    Buffer& local = client.buffer(pattern(1000, 2));
    must(is_write ? write(client.ep, local.local(), remote) : read(client.ep, local.local(), remote));
    expect_refusal(client, next_completion(client.requests).status, DAT_DTO_ERR_REMOTE_ACCESS, !is_write);
    EXPECT_NE(next_event(server.connections).event_number, DAT_CONNECTION_EVENT_ESTABLISHED);
    EXPECT_TRUE(target.bytes == pattern(1000, 1) && local.bytes == pattern(1000, 2));
}

INSTANTIATE_TEST_SUITE_P(Each, Protection,
                         testing::Combine(testing::Values(Trespass::wrong_key, Trespass::past_the_end,
                                                          Trespass::before_the_start, Trespass::missing_right,
                                                          Trespass::other_zone, Trespass::freed_region),
                                          testing::Bool()));

TEST_F(Transfer, ThreadsPostWhileAnotherWaits) {
    constexpr uint64_t each = 100;
    const DAT_LMR_TRIPLET source = client.buffer(8).local();
    const DAT_RMR_TRIPLET target = server.buffer(8).remote();
    const auto post = [&](uint64_t thread) {
        for (uint64_t index = 0; index < each; ++index) {
            require(eventually([&] { return write(client.ep, source, target, thread * each + index) == DAT_SUCCESS; }),
                    "the queue drains");
        }
    };
    std::array threads{std::async(std::launch::async, post, 0), std::async(std::launch::async, post, 1),
                       std::async(std::launch::async, post, 2)};
    std::array<uint64_t, 3> next{};
    for (uint64_t count = 0; count < 3 * each; ++count) {
        const uint64_t value = expect_success(client.requests).user_cookie.as_64;
        ASSERT_EQ(value % each, next.at(value / each)++);
    }
}

struct SharedReceives : TwoNodes {
    void SetUp() override {
        if (server.provider.srq_supported == DAT_FALSE) GTEST_SKIP() << "the device lacks shared receive queues";
        DAT_SRQ_ATTR attributes{4, max_segments, 0};
        must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
        for (size_t index = 0; index < 2; ++index) {
            senders[index] = client.make_ep();
            takers[index] = server.make_ep(nullptr, srq);
            connect(client, senders[index], server, takers[index]);
        }
    }

    DAT_RETURN post(uint64_t value, DAT_COUNT segments = 1) {
        return dat_srq_post_recv(srq, segments, server.buffer(90).pieces(segments).data(), cookie(value));
    }

    [[nodiscard]] DAT_SRQ_PARAM query_queue() const {
        DAT_SRQ_PARAM param{};
        must(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
        return param;
    }

    const DAT_COUNT max_segments = server.segments_up_to(9);
    DAT_SRQ_HANDLE srq{};
    std::array<DAT_EP_HANDLE, 2> senders{};
    std::array<DAT_EP_HANDLE, 2> takers{};
    DAT_LMR_TRIPLET message = client.buffer(pattern(90)).local();
};

TEST_F(SharedReceives, GoToWhicheverEndpointHasAMessage) {
    const bool can_wait = !client.is_iwarp();
    if (can_wait) must(send(senders[1], message));
    EXPECT_TRUE(stays_empty(server.receives));
    for (uint64_t value = 0; value < 6; ++value) {
        must(post(value, value % 2 == 0 ? 1 : max_segments));
        if (value > 0 || !can_wait) must(send(senders[1 - value % 2], message));
        const auto arrived = expect_success(server.receives);
        EXPECT_EQ(std::pair(arrived.ep_handle, arrived.user_cookie.as_64), std::pair(takers[1 - value % 2], value));
        EXPECT_EQ(server.buffers.back().bytes, pattern(90));
    }
}

TEST_F(SharedReceives, MayBeEmpty) {
    must(post(5, 0));
    must(dat_ep_post_send(senders[0], 0, nullptr, {}, plain));
    EXPECT_EQ(expect_success(server.receives).user_cookie.as_64, 5U);
}

TEST_F(SharedReceives, RefuseBadCalls) {
    DAT_SRQ_HANDLE other = nullptr;
    DAT_EP_HANDLE ep = nullptr;
    for (DAT_SRQ_ATTR bad : {DAT_SRQ_ATTR{0, 1, 0}, {INT32_MAX, 1, 0}, {1, INT32_MAX, 0}})
        EXPECT_BAD_ARGUMENT(dat_srq_create(server.ia, server.pz, &bad, &other), 3);
    DAT_SRQ_ATTR attributes{1, 1, 0};
    EXPECT_DAT(dat_srq_create(server.ia, nullptr, &attributes, &other), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_PZ);
    EXPECT_DAT(dat_ep_create_with_srq(server.ia, server.pz, server.receives, nullptr, nullptr, nullptr, nullptr, &ep),
               DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_SRQ);
    EXPECT_BAD_ARGUMENT(post(0, max_segments + 1), 2);
    for (const DAT_COUNT bad : {-1, 5}) EXPECT_BAD_ARGUMENT(dat_srq_set_lw(srq, bad), 2);
    for (const DAT_COUNT bad : {0, INT32_MAX}) EXPECT_BAD_ARGUMENT(dat_srq_resize(srq, bad), 2);
    EXPECT_DAT(receive(takers[0], message), DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
    EXPECT_DAT(dat_srq_free(srq), DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
    for (DAT_EP_HANDLE each : takers) must(dat_ep_free(each));
    EXPECT_DAT(dat_srq_free(srq), DAT_SUCCESS);
}

TEST_F(SharedReceives, ResizeKeepsWhatIsPosted) {
    SKIP_WITHOUT(server, "DAT_IB_SRQ_RESIZE");
    for (uint64_t value = 0; value < 4; ++value) must(post(value));
    EXPECT_DAT(post(4), DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    EXPECT_DAT(dat_srq_resize(srq, 3), DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
    must(dat_srq_resize(srq, 20));
    for (uint64_t value = 4; value < 20; ++value) must(post(value));
    EXPECT_EQ(std::pair(query_queue().max_recv_dtos, query_queue().available_dto_count), std::pair(20, 20));
    for (uint64_t value = 0; value < 20; ++value) {
        must(send(senders[0], message));
        expect_success(client.requests);
        EXPECT_EQ(expect_success(server.receives).user_cookie.as_64, value);
    }
}

TEST_F(SharedReceives, LowWatermarkIsReportedOnceWithoutPolling) {
    for (uint64_t value = 0; value < 4; ++value) must(post(value));
    must(dat_srq_set_lw(srq, 3));
    for (int count = 0; count < 3; ++count) must(send(senders[0], message));
    const auto report = next_event(server.async_events).event_data.asynch_error_event_data;
    EXPECT_EQ(report.dat_handle, srq);
    EXPECT_EQ(report.reason, DAT_SRQ_LOW_WATERMARK_EVENT);
    for (int count = 0; count < 3; ++count) expect_success(server.receives);
    EXPECT_TRUE(stays_empty(server.async_events));
}

TEST_F(SharedReceives, LowWatermarkAboveWhatIsPostedIsReportedAtOnceAndBoundsAResize) {
    must(dat_srq_set_lw(srq, 3));
    EXPECT_EQ(next_event(server.async_events).event_data.asynch_error_event_data.reason, DAT_SRQ_LOW_WATERMARK_EVENT);
    EXPECT_DAT(dat_srq_resize(srq, 2), DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
}

TEST_F(SharedReceives, EndpointWithASoftWatermarkOfZeroWarnsOnceItHasTakenOne) {
    must(post(1));
    must(dat_ep_set_watermark(takers[0], 0, DAT_WATERMARK_INFINITE));
    EXPECT_TRUE(stays_empty(server.async_events));
    must(send(senders[0], message));
    expect_success(server.receives);
    const auto warning = next_event(server.async_events).event_data.asynch_error_event_data;
    EXPECT_EQ(warning.dat_handle, takers[0]);
    EXPECT_EQ(warning.reason, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
}

TEST_F(SharedReceives, SurviveADisconnectWhichIsAnnounced) {
    must(post(1));
    must(dat_ep_disconnect(senders[0], DAT_CLOSE_ABRUPT_FLAG));
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    EXPECT_EQ(
        expect_event(server.async_events, DAT_ASYNC_ERROR_EP_BROKEN).event_data.asynch_error_event_data.dat_handle,
        takers[0]);
    must(send(senders[1], message));
    EXPECT_EQ(expect_success(server.receives).user_cookie.as_64, 1U);
}

}  // namespace
}  // namespace test
