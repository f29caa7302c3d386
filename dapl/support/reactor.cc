#include "dapl/support/reactor.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <span>
#include <system_error>

#include "dapl/support/thread.h"
#include "dat/common/boundary.h"

namespace dapl {
namespace {

Status add_to_epoll(const Descriptor& epoll, int descriptor, uint32_t events) {
    epoll_event event{};
    event.events = events;
    event.data.fd = descriptor;
    if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, descriptor, &event) == 0) return Status::ok();
    return fail_errno(errno, "epoll_ctl", "this process");
}

void run_guarded(Callback callback) {
    try {
        callback();
    } catch (const std::exception&) {
        log(Level::error, "out of memory while handling an event");
    }
}

}  // namespace

Status Watch::start(int descriptor, uint32_t events) {
    stop();
    DAPL_TRY(add_to_epoll(reactor_.epoll_, descriptor, events));
    descriptor_ = descriptor;
    reactor_.watches_.insert(*this);
    return Status::ok();
}

void Watch::change(uint32_t events) {
    epoll_event event{};
    event.events = events;
    event.data.fd = descriptor_;
    epoll_ctl(reactor_.epoll_.get(), EPOLL_CTL_MOD, descriptor_, &event);
}

void Watch::stop() {
    if (!is_linked()) return;
    epoll_ctl(reactor_.epoll_.get(), EPOLL_CTL_DEL, descriptor_, nullptr);
    unlink();
}

void Timer::start(Clock::duration delay) {
    stop();
    due_ = Clock::now() + delay;
    reactor_.timers_.insert(*this);
    if (due_ < reactor_.asleep_until_) {
        reactor_.asleep_until_ = Clock::time_point::min();
        reactor_.wakeup_.signal();
    }
}

void Deferred::start() {
    if (!is_linked()) reactor_.lock_.deferred_.push_back(*this);
    reactor_.lock_.has_deferred_ = true;
}

Status Reactor::open() {
    BiasedLock::prepare_process();
    epoll_ = Descriptor{epoll_create1(EPOLL_CLOEXEC)};
    if (!epoll_) return fail_errno(errno, "epoll_create1", "this process");
    DAPL_TRY(wakeup_.open());
    return add_to_epoll(epoll_, wakeup_.get(), EPOLLIN);
}

Status Reactor::start() {
    const std::scoped_lock lock{*this};
    try {
        thread_ = start_thread("dapl-service", [this] { serve(); });
    } catch (const std::system_error& failure) {
        return fail_errno(failure.code().value(), "pthread_create", "this process");
    }
    return Status::ok();
}

void Reactor::stop() {
    if (!thread_.joinable()) return;
    {
        const std::scoped_lock lock{*this};
        is_stopping_ = true;
        wakeup_.signal();
    }
    thread_.join();
}

void Reactor::serve() {
    BiasedLock::never_favour_this_thread();
    const std::scoped_lock lock{*this};
    std::array<epoll_event, 32> events{};
    while (!is_stopping_) {
        const int count = sleep(events);
        asleep_until_ = Clock::time_point::min();

        // A watch may have gone since the kernel reported it, so each is looked up afresh.
        for (const epoll_event& event : std::span{events}.first(std::max(count, 0))) {
            const int descriptor = event.data.fd;
            if (descriptor == wakeup_.get()) wakeup_.clear();
            if (const auto watch = watches_.find(descriptor); watch != watches_.end()) run(watch->callback_);
        }
        run_timers();
    }
}

int Reactor::milliseconds_to_sleep() {
    asleep_until_ = timers_.empty() ? Clock::time_point::max() : timers_.begin()->due_;
    if (timers_.empty()) return -1;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(asleep_until_ - Clock::now());
    return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX));
}

int Reactor::sleep(std::span<epoll_event> events) {
    constexpr uint32_t polls_of_a_busy_thread = 32;
    constexpr std::chrono::milliseconds longest_excuse{50};
    constexpr int max_between_looks = 8;  // Milliseconds.

    int timeout = milliseconds_to_sleep();
    const PollCount* polls = timers_.empty() ? nullptr : timers_.begin()->polls_;
    if (polls != nullptr) {
        asleep_until_ += longest_excuse;
        if (const auto next = ++timers_.begin(); next != timers_.end())
            asleep_until_ = std::min(asleep_until_, next->due_);
    }
    const Clock::time_point latest = asleep_until_;

    const Unlocked unlocked{*this};
    for (;;) {
        const uint32_t before = polls != nullptr ? polls->value() : 0;
        const int count = epoll_wait(epoll_.get(), events.data(), static_cast<int>(events.size()), timeout);
        if (count != 0 || polls == nullptr) return count;
        if (polls->value() - before < polls_of_a_busy_thread) {
            busy_looks_ = 0;
            return 0;
        }
        // Each look takes the processor from a thread that shares it, so a long poller is looked at less often.
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(latest - Clock::now()).count();
        if (left <= 0) return 0;
        busy_looks_ = std::min(busy_looks_ + 1, 2 * max_between_looks);
        timeout = static_cast<int>(std::clamp<int64_t>(busy_looks_ / 2, 1, left));
    }
}

void Reactor::run_timers() {
    const auto now = Clock::now();
    while (!timers_.empty() && timers_.begin()->due_ <= now) {
        Timer& timer = *timers_.begin();
        timer.stop();
        run(timer.callback_);
    }
}

void Reactor::run(Callback callback) {
    run_guarded(callback);
    lock_.run_deferred();
}

void AdapterLock::run_deferred() noexcept {
    const dat::NoCancellation no_cancellation;
    while (!deferred_.empty()) {
        Deferred& first = deferred_.front();
        first.stop();
        run_guarded(first.callback_);
    }
    has_deferred_ = false;
}

}  // namespace dapl
