// How an EVD puts its waiter to sleep, and wakes that or its CNO.
#include "dapl/events/event_dispatcher.h"

namespace dapl {

Status EventDispatcher::wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& event, DAT_COUNT& remaining) {
    if (threshold <= 0 || static_cast<uint32_t>(threshold) > length_) return invalid_argument(3);
    if (waiters_.has_waiters()) return invalid_state(DAT_INVALID_STATE_EVD_WAITER);
    if (!is_waitable_) return invalid_state(DAT_INVALID_STATE_EVD_UNWAITABLE);
    ++counters_[DCNT_EVD_WAIT];
    threshold_ = threshold;
    // The events that come for a waiter trigger no CNO. Those that it leaves behind must, however it leaves.
    const AtExit leaving{[this] { update_notifier(); }};
    drain_cq(events_.size() < threshold_);

    DAT_RETURN result = DAT_SUCCESS;
    if (events_.size() < threshold_) result = timeout == 0 ? nothing(DAT_TIMEOUT_EXPIRED) : block(timeout).code();
    if (DAT_GET_TYPE(result) == DAT_TIMEOUT_EXPIRED && events_.size() >= threshold_) result = DAT_SUCCESS;
    if (result == DAT_SUCCESS) {
        take(event);
        ++events_waited_for_;
    }
    remaining = static_cast<DAT_COUNT>(events_.size());
    return result;
}

Status EventDispatcher::block(DAT_TIMEOUT timeout) {
    const dat::NoCancellation no_cancellation;
    const auto waiter = waiters_.add_waiter();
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
        Status slept = waiters_.sleep(deadline, prepare_to_sleep(), no_cancellation);
        // As with the reference, a signal interrupts only a wait for completions.
        if (slept.is(DAT_INTERRUPTED_CALL) && cq_) return nothing(DAT_INTERRUPTED_CALL);
        if (!slept && !slept.is(DAT_INTERRUPTED_CALL)) return slept;
        acknowledge();
        if (cq_ && cq_->links_descriptor() >= 0) drain_cq();
    }
}

/// Returns the descriptor to sleep on, or -1.
int EventDispatcher::prepare_to_sleep() {
    if (!cq_) return -1;
    if (cq_->links_descriptor() < 0) return cq_->descriptor();
    cq_->note_sleeper();
    return cq_->links_descriptor();
}

void EventDispatcher::poll_links() {
    if (!cq_) return;
    cq_->note_sleeper();
    drain_cq();
}

void EventDispatcher::spin(const Deadline& deadline) {
    const Clock::duration limit = adapter().capabilities().spin_before_sleep;
    if (!cq_ || limit == Clock::duration::zero()) return;
    // A spin that found nothing suggests that the peer is waiting for this core, so back off from it.
    constexpr uint32_t waits_to_back_off = 16;
    if (waits_until_spin_ > 0 && --waits_until_spin_ > 0) return;

    const auto until = Clock::now() + std::min(limit, deadline.left());
    while (!is_satisfied_ && Clock::now() < until) {
        {
            const auto unlocked = let_go_of(lock());
            relax_cpu();
        }
        drain_cq();
    }
    if (!is_satisfied_) waits_until_spin_ = waits_to_back_off;
}

void EventDispatcher::notify() {
    if (waiters_.has_waiters()) {
        if (events_.size() < threshold_ || std::exchange(is_satisfied_, true)) return;
        waiters_.wake();
    } else if (notifier_ && is_enabled_) {
        notifier_->trigger(*this);
    }
}

/// Makes sure that the next completion is noticed though nobody polls.
Status EventDispatcher::arm() {
    if (!cq_) return Status::ok();
    ++counters_[DCNT_EVD_WAIT_NOTIFY];
    const int others = work_.count(Wakes::always) + work_.count(Wakes::unless_unsignalled);
    DAPL_TRY(cq_->arm(work_.count(Wakes::if_solicited) > 0 && others == 0));
    drain_cq(cq_->links_descriptor() < 0);  // Data that has come keeps that descriptor readable.
    return Status::ok();
}

/// The CQ of an EVD that has a CNO is always armed, so a wait on the CNO need not visit its EVDs.
void EventDispatcher::rearm() {
    if (notifier_ && !arm()) rearm_timer_.start(transport::Cq::arm_retry_delay);
    drain_cq();
}

void EventDispatcher::acknowledge() {
    if (!cq_) return;
    const bool has_fired = cq_->acknowledge();
    if (cq_->descriptor() < 0) watch_.stop();
    if (!has_fired) return;
    ++counters_[DCNT_EVD_DTO_CALLBACK];
    rearm();
    // A card says only by firing that a message was solicited.
    if (work_.count(Wakes::if_solicited) > 0 && !events_.empty()) notify();
}

void EventDispatcher::on_cq_notify() {
    waiters_.wake();
    if (has_notifier_) rearming_.start();
}

void EventDispatcher::on_cq_readable() {
    const std::scoped_lock held{lock()};
    acknowledge();
}

void EventDispatcher::keep_armed() {
    const std::scoped_lock held{lock()};
    if (!notifier_) return;
    rearm();
    if (cq_) notifier_->watch_links(*this, cq_->links_descriptor());
}

void EventDispatcher::update_notifier() {
    if (!notifier_) return;
    if (events_.empty() || !is_enabled_) {
        notifier_->withdraw(*this);
    } else if (!waiters_.has_waiters()) {
        notifier_->trigger(*this);
    }
}

Status EventDispatcher::set_notifier(DAT_CNO_HANDLE cno) {
    if (cno != nullptr && Handle::kind_of(cno) != DAT_HANDLE_TYPE_CNO) return bad_handle(DAT_HANDLE_TYPE_CNO);
    auto* notifier = adapter().child<Notifier>(cno);
    std::unique_ptr<Notifier> relay;
    if (cno != nullptr && notifier == nullptr) {
        relay = std::make_unique<Notifier>(adapter(), cno);
        notifier = relay.get();
    }
    {
        const std::scoped_lock held{lock()};
        has_notifier_ = notifier != nullptr;
        if (notifier != nullptr && !notifier_ && cq_) {
            DAPL_TRY(arm());
            if (cq_->descriptor() >= 0) DAPL_TRY(watch_.start(cq_->descriptor()));
        }
        if (notifier == nullptr) watch_.stop();
        if (notifier_) notifier_->detach(*this);
        notifier_ = Use{notifier, handle_kind};
        relay_.swap(relay);
        if (notifier_) notifier_->attach(*this);
        if (notifier_ && cq_) notifier_->watch_links(*this, cq_->links_descriptor());
    }
    set_enabled(is_enabled_);
    return Status::ok();
}

void EventDispatcher::set_enabled(bool is_enabled) {
    const std::scoped_lock held{lock()};
    is_enabled_ = is_enabled;
    update_notifier();
}

void EventDispatcher::set_waitable(bool is_waitable) {
    const std::scoped_lock held{lock()};
    is_waitable_ = is_waitable;
    if (is_waitable) return;
    was_made_unwaitable_ = true;
    waiters_.wake();
}

}  // namespace dapl
