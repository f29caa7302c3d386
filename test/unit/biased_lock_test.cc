#include "dapl/support/biased_lock.h"

#include <gtest/gtest.h>

#include <future>
#include <mutex>
#include <thread>

namespace dapl {
namespace {

struct Biased : testing::Test {
    void SetUp() override {
        register_membarrier();
        if (!has_membarrier) GTEST_SKIP() << "without membarrier, no lock is biased";
    }
    void take_many_times() {
        for (int count = 0; count < 600; ++count) const std::scoped_lock held{lock};
    }
    bool is_biased_to_this_thread() {
        const bool has_entered = lock.enter();
        if (has_entered) lock.unlock();
        return has_entered;
    }
    template <class Body>
    static bool in_another_thread(Body body) {
        return std::async(std::launch::async, body).get();
    }

    BiasedLock lock{BiasedLock::qp_rank};
};

TEST_F(Biased, LockFavoursAThreadAfterAStreakUntilAnotherTakesIt) {
    EXPECT_FALSE(is_biased_to_this_thread());
    take_many_times();
    EXPECT_TRUE(is_biased_to_this_thread());
    EXPECT_TRUE(in_another_thread([&] {
        const bool had_bias = is_biased_to_this_thread();
        take_many_times();
        return !had_bias && is_biased_to_this_thread();
    }));
    EXPECT_FALSE(is_biased_to_this_thread());
}

TEST_F(Biased, LockIsNotGivenToAnotherWhileTheFavouredThreadIsInside) {
    take_many_times();
    const auto can_take = [&] { return std::unique_lock{lock, std::try_to_lock}.owns_lock(); };
    ASSERT_TRUE(lock.enter());
    EXPECT_FALSE(in_another_thread(can_take));
    lock.unlock();
    EXPECT_TRUE(in_another_thread(can_take));
}

TEST_F(Biased, LockNeverFavoursAThreadThatHasAskedItNotTo) {
    EXPECT_FALSE(in_another_thread([&] {
        BiasedLock::never_bias_to_this_thread();
        take_many_times();
        return is_biased_to_this_thread();
    }));
}

TEST_F(Biased, LockLosesNoUpdateWhileTheFavourPassesToAndFro) {
    constexpr long count = 200'000;
    volatile long sum = 0;
    const auto add = [&] {
        for (long left = count; left > 0; --left) {
            if (left % 1000 == 0) std::this_thread::yield();
            const std::scoped_lock held{lock};
            sum = sum + 1;
        }
    };
    { const std::array threads{std::jthread{add}, std::jthread{add}, std::jthread{add}}; }
    EXPECT_EQ(sum, 3 * count);
}

}  // namespace
}  // namespace dapl
