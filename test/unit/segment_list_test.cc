#include <gtest/gtest.h>

#include <vector>

#include "dapl/transfer/post.h"

namespace {

TEST(SegmentList, IsOnTheStackUpToEightAndOnTheHeapBeyond) {
    for (const uint32_t count : {1U, 8U, 9U, 32U}) {
        std::vector<DAT_LMR_TRIPLET> triplets;
        for (uint32_t index = 0; index < count; ++index) triplets.push_back({1000U + index, 10, index});
        const dat::SegmentList list{std::span<const DAT_LMR_TRIPLET>{triplets}};

        const auto offset = reinterpret_cast<uintptr_t>(list.segments().data()) - reinterpret_cast<uintptr_t>(&list);
        EXPECT_EQ(offset < sizeof list, count <= 8);
        EXPECT_EQ(dapl::length_of(list.segments()), 10 * count);
        EXPECT_EQ(list.segments().back().lmr_context, count - 1);
    }
}

TEST(SegmentList, DropsEmptySegmentsAndNeverWrapsItsLength) {
    const std::vector<DAT_LMR_TRIPLET> triplets{{1, UINT32_MAX, 1}, {2, 0, 2}, {3, 2, 3}};
    const dat::SegmentList list{std::span{triplets}};
    EXPECT_EQ(list.segments().size(), 2U);
    EXPECT_EQ(dapl::length_of(list.segments()), uint64_t{UINT32_MAX} + 2);
}

}  // namespace
