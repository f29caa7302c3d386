#include "dapl/support/reactor.h"

#include <algorithm>
#include <array>
#include <span>

#include "dapl/support/biased_lock.h"
#include "dat/common/boundary.h"

namespace dapl {
namespace {

thread_local const AdapterLock* promised_lock;

Status add_to_epoll(const Descriptor& epoll, int descriptor, uint32_t events) {
    epoll_event event{.events = events, .data = {.fd = descriptor}};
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
    const std::scoped_lock lock{reactor_.sets_lock_};
    descriptor_ = descriptor;
    reactor_.watches_.insert(*this);
    return Status::ok();
}

void Watch::change(uint32_t events) {
    epoll_event event{.events = events, .data = {.fd = descriptor_}};
    epoll_ctl(reactor_.epoll_.get(), EPOLL_CTL_MOD, descriptor_, &event);
}

void Watch::stop() {
    if (descriptor_ < 0) return;
    epoll_ctl(reactor_.epoll_.get(), EPOLL_CTL_DEL, descriptor_, nullptr);
    const std::scoped_lock lock{reactor_.sets_lock_};
    unlink();
    descriptor_ = -1;
}

void Timer::start(Clock::duration delay) {
    std::unique_lock lock{reactor_.sets_lock_};
    unlink();
    due_ = Clock::now() + delay;
    reactor_.timers_.insert(*this);
    if (due_ >= reactor_.asleep_until_) return;
    reactor_.asleep_until_ = Clock::time_point::min();
    lock.unlock();
    reactor_.wakeup_.signal();
}

void Timer::stop() {
    const std::scoped_lock lock{reactor_.sets_lock_};
    unlink();
}

bool Timer::is_running() const {
    const std::scoped_lock lock{reactor_.sets_lock_};
    return is_linked();
}

void Deferred::start() {
    AdapterLock& adapter_lock = reactor_.lock_;
    {
        const std::scoped_lock lock{adapter_lock.deferred_lock_};
        if (is_linked()) return;
        adapter_lock.deferred_.push_back(*this);
        adapter_lock.has_deferred_ = true;
    }
    if (!adapter_lock.is_held_here() && promised_lock != &adapter_lock) reactor_.wakeup_.signal();
}

void Deferred::stop() {
    const std::scoped_lock lock{reactor_.lock_.deferred_lock_};
    unlink();
}

AdapterLock::Promise::Promise(AdapterLock& lock) : lock_{lock} { promised_lock = &lock; }

AdapterLock::Promise::~Promise() {
    promised_lock = nullptr;
    if (!lock_.has_deferred_) return;
    const std::scoped_lock running{lock_};
}

void AdapterLock::run_deferred() noexcept {
    if (!has_deferred_) return;
    const dat::NoCancellation no_cancellation;
    const std::scoped_lock lock{deferred_lock_};
    while (!deferred_.empty()) {
        const Callback callback = deferred_.front().callback_;
        deferred_.pop_front();
        const auto unlocked = let_go_of(deferred_lock_);
        run_guarded(callback);
    }
    has_deferred_ = false;
}

Status Reactor::open() {
    epoll_ = Descriptor{epoll_create1(EPOLL_CLOEXEC)};
    if (!epoll_) return fail_errno(errno, "epoll_create1", "this process");
    DAPL_TRY(wakeup_.open());
    return add_to_epoll(epoll_, wakeup_.get(), EPOLLIN);
}

Status Reactor::start(const char* thread_name, size_t stack_size) {
    return thread_.start(thread_name, stack_size, [this] { serve(); });
}

void Reactor::stop() {
    if (!thread_.has_started()) return;
    {
        const std::scoped_lock lock{*this};
        is_stopping_ = true;
        wakeup_.signal();
    }
    thread_.join();
}

void Reactor::serve() {
    BiasedLock::never_bias_to_this_thread();
    const std::scoped_lock lock{*this};
    std::array<epoll_event, 32> events{};
    while (!is_stopping_) {
        int count = 0;
        {
            const auto unlocked = let_go_of(*this);
            count = epoll_wait(epoll_.get(), events.data(), events.size(), milliseconds_to_sleep());
        }
        // A watch may have gone since the kernel reported it, so each is looked up afresh.
        const std::scoped_lock sets{sets_lock_};
        asleep_until_ = Clock::time_point::min();
        for (const epoll_event& event : std::span{events}.first(std::max(count, 0))) {
            const int descriptor = event.data.fd;
            if (descriptor == wakeup_.get()) run(call<&EventFd::clear>(&wakeup_));
            if (const auto watch = watches_.find(descriptor); watch != watches_.end()) run(watch->callback_);
        }
        run_timers();
    }
}

int Reactor::milliseconds_to_sleep() {
    const std::scoped_lock lock{sets_lock_};
    asleep_until_ = timers_.empty() ? Clock::time_point::max() : timers_.begin()->due_;
    if (timers_.empty()) return -1;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(asleep_until_ - Clock::now());
    return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX));
}

void Reactor::run_timers() {
    const auto now = Clock::now();
    while (!timers_.empty() && timers_.begin()->due_ <= now) {
        Timer& timer = *timers_.begin();
        timer.unlink();
        run(timer.callback_);
    }
}

void Reactor::run(Callback callback) {
    const auto unlocked = let_go_of(sets_lock_);
    run_guarded(callback);
    lock_.run_deferred();
}

}  // namespace dapl
