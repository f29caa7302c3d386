// Puts consumers' threads to sleep until something happens to an EVD or a CNO. That object's lock guards it.
#pragma once

#include <dat2/dat.h>

#include <list>

#include "dapl/support/biased_lock.h"
#include "dapl/support/reactor.h"
#include "dat/common/boundary.h"

namespace dapl {

/// Owns one eventfd for each thread that sleeps at the same time, so that an EVD needs none of its own.
class EventFdPool {
public:
    /// Makes the first, so that a process that has run out of descriptors can still wait.
    Status open() { return idle_.emplace_back().open(); }

private:
    friend class WaitQueue;
    std::mutex lock_;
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
    WaitQueue(BiasedLock& owner_lock, EventFdPool& pool) : owner_lock_{owner_lock}, pool_{pool} {}

    /// The result lives for the whole of a waiting call, which may let go of the lock at any point.
    [[nodiscard]] auto add_waiter() { return counted_in(waiters_); }

    /// Lets go of the lock until wake(), the deadline, or `descriptor` (if not -1) is readable.
    /// A signal gives DAT_INTERRUPTED_CALL. This is the library's one cancellation point.
    Status sleep(const Deadline& deadline, int descriptor, const dat::NoCancellation& no_cancellation);
    /// It needs no lock. If nobody sleeps, the next sleep ends at once.
    void wake();
    /// Wakes the waiters for good. Call it with the adapter's lock alone, which it lets go of until they have left.
    void dismiss(Reactor& adapter_lock);

    [[nodiscard]] bool is_dismissed() const { return is_dismissed_; }
    [[nodiscard]] bool has_waiters() const { return waiters_ > 0; }

private:
    class Sleeper;

    BiasedLock& owner_lock_;
    EventFdPool& pool_;
    int waiters_{};
    bool is_dismissed_{};

    std::mutex sleepers_lock_;
    bool has_missed_wake_{};
    List<ListHook<>> sleepers_;
};

}  // namespace dapl
