#include <gtest/gtest.h>

#include "test/unit/running_reactor.h"

namespace dapl {
namespace {

using namespace std::chrono_literals;
using test::eventually;

struct Reactors : testing::Test, RunningReactor {
    ~Reactors() override { reactor.stop(); }

    template <char name>
    void note() {
        EXPECT_TRUE(lock.is_held_here());
        calls += name;
    }
    void read() {
        signal.clear();
        note<'w'>();
    }
    bool has_called(const std::string& expected) {
        return eventually([&] {
            const std::scoped_lock held{lock};
            return calls == expected;
        });
    }

    std::string calls;
    EventFd signal;
    Timer a{reactor, call<&Reactors::note<'a'>>(this)};
    Timer b{reactor, call<&Reactors::note<'b'>>(this)};
    Timer c{reactor, call<&Reactors::note<'c'>>(this)};
    Deferred deferred{reactor, call<&Reactors::note<'d'>>(this)};
    Watch watch{reactor, call<&Reactors::read>(this)};
};

TEST_F(Reactors, CallTimersOnceInTheOrderOfTheirTimesUnlessTheyAreStopped) {
    {
        const std::scoped_lock held{lock};
        a.start(0ms);
        b.start(0ms);
        c.start(0ms);
        c.stop();
        a.start(2ms);
    }
    EXPECT_TRUE(has_called("ba"));
    EXPECT_FALSE(a.is_running() || b.is_running() || c.is_running());
}

TEST_F(Reactors, WakeForATimerThatIsSoonerThanTheOneTheySleepFor) {
    a.start(1h);
    b.start(0ms);
    ASSERT_TRUE(has_called("b"));
    c.start(1ms);
    EXPECT_TRUE(has_called("bc"));
}

TEST_F(Reactors, RunWhatIsDeferredOnceAsTheLockIsLetGoOrElseOnTheirThread) {
    {
        const std::scoped_lock held{lock};
        deferred.start();
        deferred.start();
        EXPECT_EQ(calls, "");
    }
    EXPECT_EQ(calls, "d");
    deferred.start();
    EXPECT_TRUE(eventually([&] { return std::atomic_ref{calls[1]} == 'd'; }));
}

TEST_F(Reactors, CallNoWatchThatWasStoppedAfterItsDescriptorBecameReady) {
    ASSERT_TRUE(signal.open() && watch.start(signal.get()));
    signal.signal();
    ASSERT_TRUE(has_called("w"));
    {
        const std::scoped_lock held{lock};
        signal.signal();
        watch.stop();
        a.start(2ms);
    }
    EXPECT_TRUE(has_called("wa"));
}

}  // namespace
}  // namespace dapl
