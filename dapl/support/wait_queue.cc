#include "dapl/support/wait_queue.h"

#include <poll.h>

namespace dapl {

/// Borrows an eventfd from the pool while it lives.
class WaitQueue::Sleeper : public ListHook<>, boost::noncopyable {
public:
    explicit Sleeper(WaitQueue& queue) : queue_{queue} {
        std::list<EventFd>& idle = queue_.pool_.idle_;
        const std::scoped_lock lock{queue_.pool_.lock_};
        if (idle.empty()) idle.emplace_back();
        borrowed_.splice(borrowed_.end(), idle, idle.begin());
    }

    ~Sleeper() {
        if (!wakeup()) return;
        {
            const std::scoped_lock lock{queue_.sleepers_lock_};
            unlink();
        }
        if (was_woken_) wakeup().clear();
        const std::scoped_lock lock{queue_.pool_.lock_};
        queue_.pool_.idle_.splice(queue_.pool_.idle_.begin(), borrowed_);
    }

    EventFd& wakeup() { return borrowed_.front(); }
    void wake() {
        if (!std::exchange(was_woken_, true)) wakeup().signal();
    }

private:
    WaitQueue& queue_;
    std::list<EventFd> borrowed_;
    bool was_woken_{};
};

Status WaitQueue::sleep(const Deadline& deadline, int descriptor, const dat::NoCancellation& no_cancellation) {
    Sleeper sleeper{*this};
    if (!sleeper.wakeup()) DAPL_TRY(sleeper.wakeup().open());
    {
        const std::scoped_lock lock{sleepers_lock_};
        if (std::exchange(has_missed_wake_, false)) return Status::ok();
        sleepers_.push_back(sleeper);
    }

    std::array<pollfd, 2> descriptors{{{sleeper.wakeup().get(), POLLIN, 0}, {descriptor, POLLIN, 0}}};
    const auto left = std::chrono::nanoseconds{deadline.left()}.count();
    const timespec timeout{left / std::nano::den, left % std::nano::den};
    const auto unlocked = let_go_of(owner_lock_);
    const int number = no_cancellation.except_in([&] {
        return ppoll(descriptors.data(), descriptors.size(), deadline.is_never() ? nullptr : &timeout, nullptr) < 0
                   ? errno
                   : 0;
    });
    if (number == EINTR) return error(DAT_INTERRUPTED_CALL);
    return number == 0 ? Status::ok() : fail_errno(number, "ppoll", "this process");
}

void WaitQueue::wake() {
    const std::scoped_lock lock{sleepers_lock_};
    has_missed_wake_ = sleepers_.empty();
    for (ListHook<>& each : sleepers_) static_cast<Sleeper&>(each).wake();
}

void WaitQueue::dismiss(Reactor& adapter_lock) {
    for (;;) {
        {
            const std::scoped_lock lock{owner_lock_};
            is_dismissed_ = true;
            if (waiters_ == 0) return;
            wake();
        }
        const auto unlocked = let_go_of(adapter_lock);
        std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
}

}  // namespace dapl
