// How an EVD is set up, and queues its events. event_waits.cc has its waits and notifications.
#include "dapl/events/event_dispatcher.h"

namespace dapl {

/// An EVD keeps what overflows it, up to here.
constexpr uint32_t max_events = 1U << 21;

EventDispatcher::EventDispatcher(Adapter& adapter, DAT_EVD_FLAGS flags)
    : Object{adapter, handle_kind},
      Notifier::Source{handle()},
      flags_{flags},
      watch_{hca().reactor(), call<&EventDispatcher::on_cq_readable>(this)},
      rearming_{hca().reactor(), call<&EventDispatcher::keep_armed>(this)},
      rearm_timer_{hca().reactor(), call<&EventDispatcher::keep_armed>(this)},
      reporting_overflow_{hca().reactor(), call<&EventDispatcher::report_overflow>(this)} {}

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
        DAPL_TRY(hca().device().create_cq(static_cast<Object*>(this), call<&EventDispatcher::on_cq_notify>(this),
                                          length, cq_));
        length_ = std::min<uint32_t>(cq_->length(), adapter().limits().max_evd_qlen);
    }
    return events_.reserve(length_) ? Status::ok() : dat::out_of_memory;
}

Status EventDispatcher::resize(DAT_COUNT length) {
    DAPL_TRY(check_length(length));
    const auto wanted = static_cast<uint32_t>(length);
    const std::scoped_lock held{lock()};
    if (wanted == length_) return Status::ok();
    drain_cq();
    if (events_.size() > wanted) return invalid_state(DAT_INVALID_STATE_EVD_IN_USE);
    if (waiters_.has_waiters() && threshold_ > wanted) return invalid_state(DAT_INVALID_STATE_EVD_WAITER);
    if (!events_.reserve(wanted)) return dat::out_of_memory;
    if (cq_) {
        const auto polls_go_on = let_go_of(lock());
        DAPL_TRY(cq_->resize(wanted));
    }
    length_ = wanted;
    return Status::ok();
}

void EventDispatcher::queue(const DAT_EVENT& event, bool notifies) {
    if (events_.size() >= length_ && !make_room()) return;
    (events_.push() = event).evd_handle = handle();
    if (notifies) notify();
}

void EventDispatcher::queue(const transport::Completion& completion) {
    DAT_EVENT event{};
    const Outcome outcome = work_.retire(completion, event);
    if (outcome != Outcome::no_event) queue(event, outcome == Outcome::event);
}

bool EventDispatcher::make_room() {
    const bool is_first = !std::exchange(has_overflowed_, true);
    if (is_first) reporting_overflow_.start();
    if (events_.size() < max_events && events_.reserve(events_.size() + 1)) return true;
    log(is_first ? Level::error : Level::debug, "an EVD on %s lost an event: it holds %u", adapter().name(),
        events_.size());
    return false;
}

void EventDispatcher::report_overflow() {
    if (handle() == adapter().async_handle()) return;
    log(Level::info, "an EVD of %u events on %s has overflowed", length_, adapter().name());
    adapter().post_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, handle(), DAT_EVD_OVERFLOW_ERROR);
}

void EventDispatcher::on_fault(transport::Fault /*fault*/, Object* /*subject*/) {
    adapter().count(DCNT_IA_ASYNC_CQ_ERROR);
    adapter().post_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, handle(), DAT_EVD_OVERFLOW_ERROR);
}

void EventDispatcher::take(DAT_EVENT& event) {
    events_.pop(event);
    if (events_.empty()) has_overflowed_ = false;
}

void EventDispatcher::drain_cq(bool moves_data) {
    if (!cq_) return;
    std::array<transport::Completion, 16> completions;
    for (size_t count = completions.size(); count == completions.size();) {
        count = moves_data ? cq_->poll(completions) : cq_->poll_completed(completions);
        for (const transport::Completion& each : std::span{completions}.first(count)) queue(each);
    }
}

void EventDispatcher::collect() {
    const std::scoped_lock held{lock()};
    drain_cq();
}

void EventDispatcher::collect_what_fits() {
    const std::scoped_lock held{lock()};
    transport::Completion completion;
    while (cq_ && events_.size() < length_ && cq_->poll({&completion, 1}) == 1) queue(completion);
}

void EventDispatcher::flush(WorkQueue& work, std::optional<Wqe> last) {
    const std::scoped_lock held{lock()};
    drain_cq();
    if (last) {
        work.clear();
        work.back() = *last;
        std::ignore = work.add([](transport::WorkId) { return Status::ok(); });
    }
    while (work.size() > 0) queue(transport::Completion::of(work.id_of(work.oldest()), DAT_DTO_ERR_FLUSHED));
}

void EventDispatcher::deliver(const DAT_EVENT& event) {
    const std::scoped_lock held{lock()};
    if (event.event_number >= DAT_CONNECTION_EVENT_ESTABLISHED &&
        event.event_number <= DAT_CONNECTION_EVENT_UNREACHABLE)
        ++counters_[DCNT_EVD_CONN_CALLBACK];
    queue(event, true);
}

Status EventDispatcher::post_software(const DAT_EVENT& event) {
    if (event.event_number != DAT_SOFTWARE_EVENT) return invalid_argument(2);
    DAT_EVENT copy{};
    copy.event_number = DAT_SOFTWARE_EVENT;
    copy.event_data.software_event_data = event.event_data.software_event_data;
    const std::scoped_lock held{lock()};
    if (events_.size() >= length_) return error(DAT_QUEUE_FULL);
    queue(copy, true);
    return Status::ok();
}

bool EventDispatcher::is_full() const {
    const std::scoped_lock held{lock()};
    return events_.size() >= length_;
}

void EventDispatcher::detach(transport::Qp& qp) {
    const std::scoped_lock held{lock()};
    cq_->detach(qp);
}

DAT_EVD_PARAM EventDispatcher::describe() {
    DAT_IA_HANDLE ia = adapter().public_handle();
    const std::scoped_lock held{lock()};
    int state = is_enabled_ ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED;
    state |= is_waitable_ ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE;
    if (work_.count(Wakes::if_solicited) > 0) {
        state |= DAT_EVD_STATE_CONFIG_SOLICITED;
    } else {
        state |=
            work_.count(Wakes::unless_unsignalled) > 0 ? DAT_EVD_STATE_CONFIG_NOTIFY : DAT_EVD_STATE_CONFIG_THRESHOLD;
    }
    return {.ia_handle = ia,
            .evd_qlen = static_cast<DAT_COUNT>(length_),
            .evd_state = static_cast<DAT_EVD_STATE>(state),
            .cno_handle = notifier_ ? notifier_->public_handle() : nullptr,
            .evd_flags = flags_};
}

}  // namespace dapl
