#include "providers/software/progress.h"

#include <gtest/gtest.h>

#include "test/unit/running_reactor.h"

namespace dapl::software {
namespace {

using test::eventually;

/// While a test has the adapter's lock, no tick comes.
struct Polling : testing::Test, RunningReactor, Progress::Link {
    static constexpr Poll dequeue{};

    Polling() { EXPECT_TRUE(progress.note_activity()) << "it begins idle"; }
    ~Polling() override {
        if (no_ticks) no_ticks.unlock();
        reactor.stop();
    }

    void lock() override { link_lock.lock(); }
    void unlock() override { link_lock.unlock(); }
    bool make_progress() override {
        ++services;
        return has_work;
    }
    void set_polled(bool is_polled) override { is_link_polled = is_polled; }
    void on_poller_sleeping() override { ++sleeps; }
    void on_idle() override { has_gone_idle = true; }

    void poll(int count, uint32_t events = 0) {
        for (; count > 0; --count) {
            const std::scoped_lock held{link_lock};
            if (progress.begin_poll() || events > 0) progress.end_poll(events);
        }
    }
    /// Lets the ticks come until they have found that the polls have stopped.
    void abandon() {
        no_ticks.unlock();
        ASSERT_TRUE(eventually([&] { return !is_link_polled; }));
        no_ticks.lock();
    }

    std::unique_lock<AdapterLock> no_ticks{RunningReactor::lock};
    std::mutex link_lock;
    std::atomic<bool> has_work{};
    std::atomic<bool> is_link_polled{};
    std::atomic<bool> has_gone_idle{};
    int services{};
    int sleeps{};
    PolledLinks polled;
    Progress progress{reactor, polled, *this, std::chrono::milliseconds{2}};
};

TEST_F(Polling, ManyTimesTakesTheLinkAndTheServiceThreadTakesItBackWhenThatStops) {
    poll(4);
    EXPECT_FALSE(is_link_polled);
    poll(10);
    EXPECT_TRUE(is_link_polled && progress.is_polled());
    abandon();
    EXPECT_GT(services, 0);
}

TEST_F(Polling, AroundSleepsTakesNoLinkUnlessTheSleeperWatchesIt) {
    for (int sleep = 0; sleep < 20; ++sleep) {
        progress.on_arm();
        poll(3, 1);
    }
    EXPECT_FALSE(is_link_polled);
    progress.on_sleeper();
    poll(1, 1);
    EXPECT_TRUE(is_link_polled);
}

TEST_F(Polling, IsIgnoredForAWhileOnceItHasLeftWorkAgainAndAgain) {
    has_work = true;
    int times = 0;
    for (poll(10); is_link_polled && times < 20; poll(10), ++times) abandon();
    EXPECT_FALSE(is_link_polled);
    EXPECT_GT(times, 1) << "the first time is free";
}

TEST_F(Polling, EndsWhenNothingHappensAndActivityWakesTheLink) {
    no_ticks.unlock();
    ASSERT_TRUE(eventually([&] {
        poll(20);
        return has_gone_idle.load();
    }));
    no_ticks.lock();
    EXPECT_TRUE(progress.is_idle() && !is_link_polled);
    EXPECT_TRUE(progress.note_activity());
    EXPECT_FALSE(progress.note_activity());
}

TEST_F(Polling, PutsOffAcksOnlyForAFewDequeuesOfAPoller) {
    EXPECT_TRUE(progress.is_ack_due(dequeue) && progress.is_ack_overdue(dequeue));
    poll(10, 1);
    EXPECT_FALSE(progress.is_ack_due(dequeue));
    EXPECT_TRUE(progress.is_ack_due({.may_wait = true}) && progress.is_ack_overdue({.may_wait = true}));
    poll(4);
    EXPECT_TRUE(progress.is_ack_due(dequeue) && !progress.is_ack_overdue(dequeue));
    EXPECT_TRUE(progress.is_ack_overdue({.links = 100}));
    poll(60);
    EXPECT_TRUE(progress.is_ack_overdue(dequeue));
}

TEST_F(Polling, ThreadThatSleepsOnACnoTellsOnlyItsOwnLinks) {
    poll(10, 1);
    std::thread{[&] { polled.on_thread_sleeping(); }}.join();
    EXPECT_EQ(sleeps, 0);
    polled.on_thread_sleeping();
    EXPECT_EQ(sleeps, 1);
}

}  // namespace
}  // namespace dapl::software
