#include "dapl/events/event_dispatcher.h"

#include "dapl/events/legacy_events.h"
#include "dapl/events/notifier.h"

namespace dapl {
namespace {

/// An EVD keeps what overflows it, up to here.
constexpr uint32_t max_events = 1U << 21;
constexpr std::chrono::milliseconds sleeper_interval{1500};

}  // namespace

EventDispatcher::EventDispatcher(Adapter& adapter, DAT_EVD_FLAGS flags)
    : Object{adapter, handle_kind},
      flags_{flags},
      waiters_{adapter.hca().reactor(), adapter.hca().wakeups()},
      watch_{adapter.hca().reactor(), call<&EventDispatcher::acknowledge>(this)},
      retry_{adapter.hca().reactor(), call<&EventDispatcher::arm_for_notifier>(this)},
      sleeper_timer_{adapter.hca().reactor(), call<&EventDispatcher::look_at_sleeper>(this)} {}

EventDispatcher::~EventDispatcher() {
    if (notifier_) notifier_->detach(*this);
}

Status EventDispatcher::check_length(DAT_COUNT length) const {
    if (length <= 0) return invalid_argument(2);
    if (length <= adapter().limits().max_evd_qlen) return Status::ok();
    return fail(out_of(DAT_RESOURCE_TEVD), "an EVD of %d events is over the limit of %s, %d", length, adapter().name(),
                adapter().limits().max_evd_qlen);
}

Status EventDispatcher::open(DAT_COUNT length) {
    DAPL_TRY(check_length(length));
    length_ = length;
    if (takes(DAT_EVD_DTO_FLAG) || takes(DAT_EVD_RMR_BIND_FLAG)) {
        DAPL_TRY(hca().device().create_cq(this, length, cq_));
        length_ = std::min<uint32_t>(cq_->length(), adapter().limits().max_evd_qlen);
    }
    return events_.reserve(length_) ? Status::ok() : dat::out_of_memory;
}

Status EventDispatcher::resize(DAT_COUNT length) {
    DAPL_TRY(check_length(length));
    if (static_cast<uint32_t>(length) == length_) return Status::ok();
    collect();
    if (events_.size() > static_cast<uint32_t>(length)) return invalid_state(DAT_INVALID_STATE_EVD_IN_USE);
    if (waiters_.has_visitors() && threshold_ > static_cast<uint32_t>(length))
        return invalid_state(DAT_INVALID_STATE_EVD_WAITER);
    if (!events_.reserve(length)) return dat::out_of_memory;
    if (cq_) DAPL_TRY(cq_->resize(length));
    length_ = length;
    return Status::ok();
}

void EventDispatcher::post(const DAT_EVENT& event) {
    post(true, [&](DAT_EVENT& queued) { queued = event; });
}

Status EventDispatcher::post_software(const DAT_EVENT& event) {
    if (event.event_number != DAT_SOFTWARE_EVENT) return invalid_argument(2);
    if (events_.size() >= length_) return error(DAT_QUEUE_FULL);
    post(true, [&](DAT_EVENT& queued) {
        queued.event_number = DAT_SOFTWARE_EVENT;
        queued.event_data.software_event_data = event.event_data.software_event_data;
    });
    return Status::ok();
}

bool EventDispatcher::make_room() {
    const bool is_news = !std::exchange(has_overflowed_, true);
    if (is_news && handle() != adapter().async_handle()) {
        log(Level::info, "an EVD of %u events on %s has overflowed", length_, adapter().name());
        adapter().post_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, handle(), DAT_EVD_OVERFLOW_ERROR);
    }
    if (events_.size() < max_events && events_.reserve(events_.size() + 1)) return true;
    log(is_news ? Level::error : Level::debug, "an EVD on %s lost an event: it holds %u", adapter().name(),
        events_.size());
    return false;
}

void EventDispatcher::notify() {
    if (waiters_.has_visitors()) {
        if (events_.size() < threshold_) return;
        is_satisfied_ = true;
        waiters_.wake();
    } else if (notifier_ && is_enabled_) {
        notifier_->trigger(*this);
    }
}

void EventDispatcher::after_take() {
    if (events_.empty()) has_overflowed_ = false;
    if (!notifier_) return;
    // Consumers take one event for each wait on the CNO, and would sleep beside the rest.
    if (events_.empty()) {
        notifier_->withdraw(*this);
    } else if (is_enabled_) {
        notifier_->trigger(*this);
    }
}

bool EventDispatcher::is_solicited_only() const {
    return streams(Wakes::if_solicited) > 0 && streams(Wakes::always) + streams(Wakes::unless_unsignalled) == 0;
}

Status EventDispatcher::arm() {
    if (!cq_) return Status::ok();
    ++counters_[DCNT_EVD_WAIT_NOTIFY];
    DAPL_TRY(cq_->arm(is_solicited_only()));
    collect();
    return Status::ok();
}

void EventDispatcher::arm_for_notifier() {
    if (notifier_ && !arm()) retry_.start(transport::Cq::arm_retry_delay);
    collect();
}

void EventDispatcher::acknowledge() {
    if (!cq_) return;
    const bool has_fired = cq_->acknowledge();
    if (cq_->descriptor() < 0) watch_.stop();
    if (!has_fired) return;
    ++counters_[DCNT_EVD_DTO_CALLBACK];
    arm_for_notifier();
    if (streams(Wakes::if_solicited) > 0 && !events_.empty()) notify();
}

void EventDispatcher::note_sleeper() {
    sleeper_had_events_ = false;
    const bool has_quiet_events = streams(Wakes::if_solicited) + streams(Wakes::unless_unsignalled) > 0;
    if (has_quiet_events && !has_suggested_legacy_events && !sleeper_timer_.is_running())
        sleeper_timer_.start(sleeper_interval);
}

void EventDispatcher::look_at_sleeper() {
    if (!waiters_.has_visitors() && !(notifier_ && is_enabled_ && notifier_->has_waiters())) return;
    collect();
    const bool has_events = events_.size() >= (waiters_.has_visitors() ? threshold_ : 1);
    if (std::exchange(sleeper_had_events_, has_events) && has_events) {
        return suggest_legacy_events(
            "a thread has slept for seconds beside completions that were unsolicited or unsignalled", adapter().name());
    }
    sleeper_timer_.start(sleeper_interval);
}

Status EventDispatcher::check_wait(DAT_COUNT threshold) const {
    if (threshold <= 0 || static_cast<uint32_t>(threshold) > length_) return invalid_argument(3);
    if (waiters_.has_visitors()) return invalid_state(DAT_INVALID_STATE_EVD_WAITER);
    if (!is_waitable_) return invalid_state(DAT_INVALID_STATE_EVD_UNWAITABLE);
    return Status::ok();
}

Status EventDispatcher::wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& event, DAT_COUNT& remaining) {
    DAPL_TRY(check_wait(threshold));
    ++counters_[DCNT_EVD_WAIT];
    threshold_ = threshold;

    collect();
    Status status;
    if (events_.size() < threshold_) status = timeout == 0 ? nothing(DAT_TIMEOUT_EXPIRED) : block(timeout);
    if (status.is(DAT_TIMEOUT_EXPIRED) && events_.size() >= threshold_) status = Status::ok();
    if (status) take(event);
    remaining = static_cast<DAT_COUNT>(events_.size());
    return status;
}

Status EventDispatcher::block(DAT_TIMEOUT timeout) {
    const dat::NoCancellation no_cancellation;
    const WaitQueue::Visit visit{waiters_};
    const Deadline deadline{timeout};
    is_satisfied_ = was_made_unwaitable_ = false;
    spin(deadline);

    for (;;) {
        if (waiters_.is_dismissed()) return error(DAT_ABORT);
        if (was_made_unwaitable_) return invalid_state(DAT_INVALID_STATE_EVD_UNWAITABLE);
        if (!is_satisfied_) DAPL_TRY(arm());
        if (is_satisfied_) return Status::ok();
        if (deadline.has_passed()) return nothing(DAT_TIMEOUT_EXPIRED);

        ++counters_[DCNT_EVD_WAIT_BLOCKED];
        note_sleeper();
        const Status slept = waiters_.sleep(deadline, cq_ ? cq_->descriptor() : -1, no_cancellation);
        // As with the reference, a signal interrupts only a wait for completions.
        if (slept.is(DAT_INTERRUPTED_CALL) && cq_) return nothing(DAT_INTERRUPTED_CALL);
        if (!slept && !slept.is(DAT_INTERRUPTED_CALL)) return slept;
        acknowledge();
    }
}

Status EventDispatcher::dequeue(DAT_EVENT& event) {
    if (waiters_.has_visitors()) return invalid_state(DAT_INVALID_STATE_EVD_WAITER);
    while (events_.empty() && cq_ && cq_->poll()) {}
    return take_queued(event);
}

void EventDispatcher::spin(const Deadline& deadline) {
    const Clock::duration limit = adapter().capabilities().spin_before_sleep;
    if (!cq_ || limit == Clock::duration::zero()) return;
    // A spin that found nothing suggests that the peer is waiting for this core, so rest from it.
    constexpr uint32_t waits_of_rest = 16;
    if (waits_until_spin_ > 0 && --waits_until_spin_ > 0) return;

    const auto until = Clock::now() + std::min(limit, deadline.left());
    while (!is_satisfied_ && Clock::now() < until) {
        {
            const Reactor::Unlocked unlocked{hca().reactor()};
            relax_cpu();
        }
        collect();
    }
    if (!is_satisfied_) waits_until_spin_ = waits_of_rest;
}

Status EventDispatcher::set_notifier(DAT_CNO_HANDLE cno) {
    if (cno != nullptr && !Notifier::is_any(cno)) return invalid_handle(DAT_INVALID_HANDLE_CNO);
    auto* notifier = adapter().child<Notifier>(cno);
    std::unique_ptr<Notifier> relay;
    if (cno != nullptr && notifier == nullptr) {
        relay = std::make_unique<Notifier>(adapter(), cno);
        notifier = relay.get();
    }
    if (notifier != nullptr && !notifier_ && cq_) {
        DAPL_TRY(arm());
        if (cq_->descriptor() >= 0) DAPL_TRY(watch_.start(cq_->descriptor()));
    }
    if (notifier == nullptr) watch_.stop();

    if (notifier_) notifier_->detach(*this);
    notifier_ = Use{notifier, handle_kind};
    relay_ = std::move(relay);
    if (notifier_) notifier_->attach(*this);
    return set_enabled(is_enabled_);
}

Status EventDispatcher::set_enabled(bool is_enabled) {
    is_enabled_ = is_enabled;
    if (!notifier_) return Status::ok();
    if (!is_enabled) {
        notifier_->withdraw(*this);
    } else if (!events_.empty() && !waiters_.has_visitors()) {
        notifier_->trigger(*this);
    }
    return Status::ok();
}

void EventDispatcher::set_waitable(bool is_waitable) {
    is_waitable_ = is_waitable;
    if (is_waitable) return;
    was_made_unwaitable_ = true;
    waiters_.wake();
}

DAT_EVD_PARAM EventDispatcher::describe() {
    int state = is_enabled_ ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED;
    state |= is_waitable_ ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE;
    if (streams(Wakes::if_solicited) > 0) {
        state |= DAT_EVD_STATE_CONFIG_SOLICITED;
    } else {
        state |= streams(Wakes::unless_unsignalled) > 0 ? DAT_EVD_STATE_CONFIG_NOTIFY : DAT_EVD_STATE_CONFIG_THRESHOLD;
    }
    return {adapter().public_handle(), static_cast<DAT_COUNT>(length_), static_cast<DAT_EVD_STATE>(state),
            notifier_ ? notifier_->public_handle() : nullptr, flags_};
}

}  // namespace dapl
