#include "dapl/transport/work_ring.h"

#include <gtest/gtest.h>

#include <cstring>

namespace dapl::transport {
namespace {

/// Its numbers are about to wrap.
struct Ring : testing::Test {
    static constexpr WorkId first = WorkId{7} << 32 | (UINT32_MAX - 1);
    static constexpr size_t tail_size = 40;

    Ring() { ring.start_at(first); }
    WorkId add(Cookie cookie) {
        WorkId given = 0;
        ring.back() = {nullptr, cookie, 0, Operation::send, 0};
        EXPECT_TRUE(ring.add([&](WorkId id) {
            given = id;
            return Status::ok();
        }));
        return given;
    }
    /// The cookie, or 0.
    Cookie retire(WorkId id) {
        Wqe wqe{};
        return ring.retire(static_cast<uint32_t>(id), wqe) ? wqe.cookie : 0;
    }

    WorkRing ring{3, sizeof(Wqe) + tail_size};
};

TEST_F(Ring, KeepsOrderAndTheUpperHalfOfItsIdsWhileItsNumbersWrap) {
    for (Cookie cookie = 1; cookie < 20; cookie += 3) {
        const std::array ids{add(cookie), add(cookie + 1), add(cookie + 2)};
        EXPECT_EQ(std::pair(ring.size(), ring.room()), std::pair(3U, 0U));
        for (size_t index = 0; index < ids.size(); ++index) {
            EXPECT_EQ(ids[index] >> 32, 7U);
            EXPECT_EQ(retire(ids[index]), cookie + index);
        }
    }
}

TEST_F(Ring, RetiresAllEarlierWorkTooAndNoneTwiceOrBeforeItsPost) {
    const std::array ids{add(1), add(2), add(3)};
    EXPECT_EQ(retire(ids[1]), 2U);
    for (const WorkId id : {ids[0], ids[1], ids[2] + 1}) EXPECT_EQ(retire(id), 0U);
    EXPECT_EQ(ring.size(), 1U);
    EXPECT_TRUE(ring.awaits(ring.next()) && !ring.awaits(ring.oldest()));
    ring.clear();
    EXPECT_EQ(retire(ids[2]), 0U);
}

TEST_F(Ring, TakesBackAPostThatIsRefusedOrThrows) {
    EXPECT_FALSE(ring.add([](WorkId) -> Status { return not_supported; }));
    EXPECT_ANY_THROW(std::ignore = ring.add([](WorkId) -> Status { throw std::bad_alloc{}; }));
    EXPECT_EQ(ring.size(), 0U);
    EXPECT_EQ(add(1), first);
}

TEST_F(Ring, LetsWorkCompleteDuringItsPost) {
    ring.back().cookie = 5;
    EXPECT_TRUE(ring.add([&](WorkId id) { return retire(id) == 5 ? Status::ok() : not_supported; }));
    EXPECT_EQ(ring.size(), 0U);
}

TEST_F(Ring, GivesEachWqeATailOfItsOwn) {
    const std::array ids{add(1), add(2), add(3)};
    for (const WorkId id : ids) std::memset(&ring.at(static_cast<uint32_t>(id)) + 1, 0xFF, tail_size);
    for (size_t index = 0; index < ids.size(); ++index) EXPECT_EQ(retire(ids[index]), index + 1);
}

}  // namespace
}  // namespace dapl::transport
