// Puts consumers' threads to sleep until something happens. Used under the adapter's lock.
#pragma once

#include <dat2/dat.h>

#include <list>

#include "dapl/support/reactor.h"
#include "dat/common/boundary.h"

namespace dapl {

/// Owns one bell for each thread that sleeps at the same time, so that an EVD needs none of its own.
class EventFdPool {
public:
    /// Makes the first, so that a process that has run out of descriptors can still wait.
    Status open() { return idle_.emplace_back().open(); }

private:
    friend class WaitQueue;
    std::list<EventFd> idle_;
};

class Deadline {
public:
    explicit Deadline(DAT_TIMEOUT microseconds)
        : at_{microseconds == DAT_TIMEOUT_INFINITE ? Clock::time_point::max()
                                                   : Clock::now() + std::chrono::microseconds{microseconds}} {}

    [[nodiscard]] bool is_never() const { return at_ == Clock::time_point::max(); }
    [[nodiscard]] Clock::duration left() const { return std::max(at_ - Clock::now(), Clock::duration::zero()); }
    [[nodiscard]] bool has_passed() const { return !is_never() && Clock::now() >= at_; }

private:
    Clock::time_point at_;
};

class WaitQueue {
public:
    WaitQueue(Reactor& reactor, EventFdPool& pool) : reactor_{reactor}, pool_{pool} {}

    /// Held for the whole of a waiting call, which may let go of the lock at any point.
    class Visit {
    public:
        explicit Visit(WaitQueue& queue) : queue_{queue} { ++queue_.visitors_; }
        ~Visit() { --queue_.visitors_; }
        Visit(const Visit&) = delete;
        Visit& operator=(const Visit&) = delete;

    private:
        WaitQueue& queue_;
    };

    /// Lets go of the lock until wake(), the deadline, or `descriptor` (if not -1) is readable.
    /// A signal gives DAT_INTERRUPTED_CALL. This is the library's one cancellation point.
    Status sleep(const Deadline& deadline, int descriptor, const dat::NoCancellation& no_cancellation);
    void wake();

    /// Wakes the visitors for good, and lets go of the lock until they have left.
    void dismiss();
    [[nodiscard]] bool is_dismissed() const { return is_dismissed_; }
    [[nodiscard]] bool has_visitors() const { return visitors_ > 0; }
    [[nodiscard]] int visitors() const { return visitors_; }

private:
    class Sleeper : public ListHook<> {
    public:
        explicit Sleeper(EventFdPool& pool);
        ~Sleeper();
        Sleeper(const Sleeper&) = delete;
        Sleeper& operator=(const Sleeper&) = delete;

        EventFd& bell() { return borrowed_.front(); }

    private:
        EventFdPool& pool_;
        std::list<EventFd> borrowed_;
    };

    Reactor& reactor_;
    EventFdPool& pool_;
    List<Sleeper> sleepers_;
    int visitors_{};
    bool is_dismissed_{};
};

}  // namespace dapl
