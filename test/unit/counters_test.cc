#include "dapl/transfer/counters.h"

#include <gtest/gtest.h>

namespace dapl {
namespace {

using enum transport::Operation;

std::pair<int, int> counters(transport::Operation operation) {
    return {counters_of(operation).count, counters_of(operation).bytes};
}

TEST(Counters, AtomicsCountNoBytesAndBindsNothing) {
    EXPECT_EQ(counters(fetch_add), (std::pair<int, int>{DCNT_EP_POST_FETCH_ADD, 0}));
    EXPECT_EQ(counters(compare_swap), (std::pair<int, int>{DCNT_EP_POST_CMP_SWAP, 0}));
    EXPECT_EQ(counters(bind), std::pair(0, 0));
}

TEST(Counters, SendThatInvalidatesCountsAsASendOnBothSides) {
    EXPECT_EQ(counters(send_invalidate), counters(send));
    EXPECT_EQ(counters_of(transport::Arrival::message_invalidate).count, DCNT_EP_RECV);
}

TEST(Counters, OtherArrivalsEachHaveTheirOwn) {
    EXPECT_EQ(counters_of(transport::Arrival::message_immediate).count, DCNT_EP_RECV_IMM);
    EXPECT_EQ(counters_of(transport::Arrival::write_immediate).count, DCNT_EP_RECV_RDMA_IMM);
    EXPECT_EQ(counters_of(transport::Arrival::datagram).count, DCNT_EP_RECV_UD);
}

}  // namespace
}  // namespace dapl
