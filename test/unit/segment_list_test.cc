#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "dapl/transfer/post.h"

namespace {

uint64_t length_of(std::span<const DAT_LMR_TRIPLET> segments) {
    uint64_t sum = 0;
    for (const DAT_LMR_TRIPLET& each : segments) sum += each.segment_length;
    return sum;
}

TEST(SegmentList, IsOnTheStackUpToEightAndOnTheHeapBeyond) {
    for (const uint32_t count : {1U, 8U, 9U, 32U}) {
        std::vector<DAT_LMR_TRIPLET> triplets;
        for (uint32_t index = 0; index < count; ++index) triplets.push_back({1000U + index, 10, index});
        const dat::SegmentList list{std::span<const DAT_LMR_TRIPLET>{triplets}};

        const auto offset = reinterpret_cast<uintptr_t>(list.segments().data()) - reinterpret_cast<uintptr_t>(&list);
        EXPECT_EQ(offset < sizeof list, count <= 8);
        EXPECT_EQ(length_of(list.segments()), 10 * count);
        EXPECT_EQ(list.segments().back().lmr_context, count - 1);
    }
}

TEST(SegmentList, DropsEmptySegmentsAndNeverWrapsItsLength) {
    const std::vector<DAT_LMR_TRIPLET> triplets{{1, UINT32_MAX, 1}, {2, 0, 2}, {3, 2, 3}};
    const dat::SegmentList list{std::span{triplets}};
    EXPECT_EQ(list.segments().size(), 2U);
    EXPECT_EQ(length_of(list.segments()), uint64_t{UINT32_MAX} + 2);
}

TEST(SegmentCheck, GivesTheSumAndNoEmptySegmentUnlessItIsOverTheLimit) {
    constexpr std::array<uint32_t, 12> edges{0,     1,     16383, 16384,    16385,      32766,
                                             32767, 32768, 65536, 1U << 31, 0xFFFF8000, UINT32_MAX};
    std::mt19937 random{1};
    for (int round = 0; round < 100'000; ++round) {
        std::vector<DAT_LMR_TRIPLET> triplets(1 + random() % 32);
        for (auto& each : triplets)
            each = {random(), static_cast<uint32_t>(1 + random() % 16383), static_cast<uint32_t>(random())};
        for (auto left = random() % 4; left > 0; --left)
            triplets[random() % triplets.size()].segment_length = edges[random() % edges.size()];

        const uint32_t most = round % 3 == 0 ? 130'000 : UINT32_MAX;
        dat::SegmentList spare;
        dapl::CheckedSegments checked;
        const dapl::Status status =
            dapl::check_segments({std::ssize(triplets), triplets.data()}, {32, most}, spare, checked);
        const uint64_t sum = length_of(triplets);
        ASSERT_EQ(static_cast<bool>(status), sum <= most) << "in round " << round;
        if (!status) continue;
        const auto empties = std::ranges::count(triplets, 0U, &DAT_LMR_TRIPLET::segment_length);
        ASSERT_TRUE(checked.length == sum && length_of(checked.segments) == sum) << "in round " << round;
        ASSERT_EQ(std::ssize(checked.segments), std::ssize(triplets) - empties) << "in round " << round;
        ASSERT_EQ(checked.segments.data() == triplets.data(), empties == 0) << "in round " << round;
    }
}

}  // namespace
