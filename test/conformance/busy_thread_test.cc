// A thread that makes many calls in a row gains the bias of the locks. It must get the same results.
#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test {
namespace {

constexpr int calls_for_bias = 600;

/// Makes enough calls in a row for the lock of that very object to be biased to this thread. They are refused under
/// that lock, and so change nothing.
DAT_HANDLE keep_busy(DAT_HANDLE ep) {
    for (int count = 0; count < calls_for_bias; ++count)
        require(dat_ep_post_recv(ep, -1, nullptr, {}, plain) != DAT_SUCCESS, "it is refused");
    return ep;
}

/// Takes the next completion as a busy thread does.
DAT_DTO_COMPLETION_EVENT_DATA poll_completion(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    const auto has_come = [&] {
        for (int count = 0; count < calls_for_bias; ++count)
            require(dat_evd_dequeue(evd, nullptr) != DAT_SUCCESS, "it is refused");
        return dat_evd_dequeue(evd, &event) == DAT_SUCCESS;
    };
    require(eventually(has_come), "it completes");
    return event.event_data.dto_completion_event_data;
}

struct BusyThread : Connected {
    [[nodiscard]] DAT_EP_HANDLE sender() const { return keep_busy(client.ep); }
    [[nodiscard]] DAT_EP_HANDLE receiver() const { return keep_busy(server.ep); }

    Buffer& message = client.buffer(pattern(16));
    Buffer& inbox = server.buffer(16);
};

TEST_F(BusyThread, MayLeaveSegmentsEmptyAndUseAnyFlag) {
    auto incoming = inbox.pieces(2);
    auto outgoing = message.pieces(2);
    for (auto* list : {&incoming, &outgoing}) list->emplace_back();
    must(dat_ep_post_recv(receiver(), 3, incoming.data(), cookie(1), plain));
    must(receive(receiver(), inbox.local(), 2, DAT_COMPLETION_UNSIGNALLED_FLAG));
    must(dat_ep_post_send(sender(), 3, outgoing.data(), cookie(1), plain));
    must(send(sender(), message.local(), 2, DAT_COMPLETION_BARRIER_FENCE_FLAG));
    for (const uint64_t value : {1, 2}) {
        for (const auto& done : {poll_completion(client.requests), poll_completion(server.receives)})
            EXPECT_EQ(std::pair(done.user_cookie.as_64, done.transfered_length), std::pair(value, 16U));
    }
    EXPECT_EQ(inbox.bytes, message.bytes);
}

TEST_F(BusyThread, IsRefusedBadPosts) {
    std::vector<DAT_LMR_TRIPLET> too_long(2, {message.local().virtual_address, UINT32_MAX, message.local_key});
    for (const auto post : {dat_ep_post_send, dat_ep_post_recv}) {
        EXPECT_BAD_ARGUMENT(post(sender(), -1, too_long.data(), {}, plain), 2);
        EXPECT_BAD_ARGUMENT(post(sender(), 1, nullptr, {}, plain), 3);
        EXPECT_DAT(post(sender(), 2, too_long.data(), {}, plain), DAT_LENGTH_ERROR);
        EXPECT_DAT(post(keep_busy(client.pz), 0, nullptr, {}, plain), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    }
    EXPECT_TRUE(stays_empty(client.requests));
}

TEST_F(BusyThread, SeesAFailureAndThenFlushes) {
    must(write(sender(), message.local(), server.buffer(8).remote()));
    expect_refusal(client, poll_completion(client.requests).status, DAT_DTO_ERR_REMOTE_ACCESS);
    must(send(sender(), message.local()));
    must(receive(sender(), message.local()));
    for (DAT_EVD_HANDLE evd : {client.requests, client.receives})
        EXPECT_EQ(poll_completion(evd).status, DAT_DTO_ERR_FLUSHED);
}

}  // namespace
}  // namespace test
