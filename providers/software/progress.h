// All that adapts to how a link is polled. Above all it decides who moves that along: a consumer's thread that polls,
// or the service thread. The link's lock guards it, but a poll that finds nothing needs no lock.
//
// In interrupt mode, whatever arrives wakes the service thread. In polled mode nothing does, which saves a system
// call or two for each message. Since the consumer may stop polling at any time, a tick then watches that it goes on.
#pragma once

#include "dapl/support/biased_lock.h"
#include "dapl/support/reactor.h"

namespace dapl::software {

/// How a consumer polls.
struct Poll {
    bool may_wait{};     ///< False for a dequeue, which leaves a link to the thread that is working on it.
    uint32_t links = 1;  ///< How many the last poll has looked at.
};

class Progress;

/// Those of an adapter's links that are in polled mode. Its own lock guards it.
class PolledLinks {
public:
    /// Tells those that this thread has polled last. It needs the adapter's lock.
    void on_thread_sleeping();

private:
    friend class Progress;
    std::mutex lock_;
    List<Progress> links_;
};

class Progress : public ListHook<> {
public:
    /// Its other calls come under its lock.
    class Link {
    public:
        virtual void lock() = 0;
        virtual void unlock() = 0;
        /// Does all that can be done now. Returns whether there was anything.
        virtual bool make_progress() = 0;
        /// A call of make_progress() follows each change to false within milliseconds.
        virtual void set_polled(bool is_polled) = 0;
        /// The thread that has been polling it may now sleep on a CNO.
        virtual void on_poller_sleeping() = 0;
        /// Nothing has happened for a while.
        virtual void on_idle() {}

    protected:
        ~Link() = default;
    };

    /// A tick takes a processor from a poller, so they grow rarer while it goes on, up to `max_interval`. Work is done
    /// up to two of those late when a consumer stops polling without arming its CQ.
    Progress(Reactor& reactor, PolledLinks& polled, Link& link, Clock::duration max_interval)
        : link_{link}, polled_{polled}, timer_{reactor, call<&Progress::tick>(this)}, max_interval_{max_interval} {}
    ~Progress() { leave_polled_links(); }

    /// Begins each poll, and needs no lock. Returns whether to go on to end_poll() even if nothing has arrived.
    bool begin_poll() {
        add(polls_, 1);
        if (is_polled()) [[likely]]
            return false;
        return is_idle() || (may_take_over() && quiet_polls() >= min_polls_to_take_over);
    }
    void end_poll(uint32_t events) {
        add(events_, events);
        if (events > 0) polls_at_activity_.store(polls_.load(std::memory_order_relaxed), std::memory_order_relaxed);
        poller_.store(pthread_self(), std::memory_order_relaxed);
        if (!is_polled() && !is_idle() && may_take_over()) take_over();
    }
    // These two need no lock.
    /// The CQ has been armed, so the next few polls are those around a sleep.
    void on_arm() { polls_at_arm_.store(polls_.load(std::memory_order_relaxed), std::memory_order_relaxed); }
    /// The thread watches the link while it sleeps, and so is as good as a poller.
    void on_sleeper() { polls_at_arm_.store(polls_ - min_polls_to_take_over, std::memory_order_relaxed); }

    /// Something has been posted, or has arrived. Returns whether the link was idle.
    bool note_activity() {
        polls_at_activity_.store(polls_.load(std::memory_order_relaxed), std::memory_order_relaxed);
        was_active_.store(true, std::memory_order_relaxed);
        if (!is_idle()) [[likely]]
            return false;
        wake();
        return true;
    }
    /// Nobody may poll for a while.
    void rest();

    /// Whether this poll may leave work to the next. If none comes, a tick does it.
    [[nodiscard]] bool polls_again(Poll how) const { return is_polled() && !how.may_wait; }
    /// An ACK that is costly to send waits for a message to ride on, but only for a few polls of links.
    [[nodiscard]] bool is_ack_due(Poll how) const { return !polls_again(how) || quiet_link_polls(how) >= 4; }
    /// Whether a peer that goes on polling would have sent the ACK that it owes.
    [[nodiscard]] bool is_ack_overdue(Poll how) const { return !polls_again(how) || quiet_link_polls(how) >= 64; }

    [[nodiscard]] bool is_polled() const { return mode_.load(std::memory_order_relaxed) == Mode::polled; }
    [[nodiscard]] bool is_idle() const { return mode_.load(std::memory_order_relaxed) == Mode::idle; }

private:
    friend class PolledLinks;

    /// An idle link is in interrupt mode, with no timer.
    enum class Mode : uint8_t { idle, interrupt, polled };

    /// Fewer are made by a consumer that sleeps between its events, or collects its completions and then watches its
    /// memory.
    static constexpr uint32_t min_polls_to_take_over = 8;

    [[nodiscard]] bool may_take_over() const {
        return !is_backing_off_ && polls_ - polls_at_arm_ > min_polls_to_take_over;
    }
    [[nodiscard]] uint32_t quiet_polls() const {
        return polls_.load(std::memory_order_relaxed) - polls_at_activity_.load(std::memory_order_relaxed);
    }
    [[nodiscard]] uint64_t quiet_link_polls(Poll how) const { return uint64_t{quiet_polls()} * how.links; }
    /// A count that is lost to another thread does no harm.
    static uint32_t add(std::atomic<uint32_t>& counter, uint32_t count) {
        count += counter.load(std::memory_order_relaxed);
        counter.store(count, std::memory_order_relaxed);
        return count;
    }
    void wake();
    void take_over();
    void leave_polled_links();
    void tick_soon();
    void tick();
    void serve(Clock::time_point now);

    std::atomic<Mode> mode_{};
    std::atomic<bool> is_backing_off_{};
    std::atomic<bool> was_active_{};
    std::atomic<uint32_t> polls_{};
    std::atomic<uint32_t> polls_at_activity_{};
    std::atomic<uint32_t> polls_at_arm_{};
    std::atomic<uint32_t> events_{};
    std::atomic<pthread_t> poller_{};
    bool is_tick_near_{};
    Link& link_;
    PolledLinks& polled_;
    Timer timer_;
    Clock::duration max_interval_;

    // The service thread's own.
    uint32_t polls_at_tick_{};
    uint32_t events_at_tick_{};
    uint32_t back_off_periods_{};
    Clock::duration interval_{};
    Clock::time_point idle_at_;
    Clock::time_point back_off_until_;
};

}  // namespace dapl::software
