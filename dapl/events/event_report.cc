// What an EVD notes each second, and what it tells `datctl show`.
#include "dapl/events/event_dispatcher.h"

namespace dapl {
namespace {

/// Reads a counter that a poller may be adding to. Taking the EVD's lock would cost that thread the lock's bias each
/// second, and an atomic counter would cost it on every dequeue. A stale value does no harm, so ThreadSanitizer is
/// told.
[[gnu::noinline, gnu::no_sanitize_thread]] uint64_t peek(const uint64_t& counter) {
    return *static_cast<const volatile uint64_t*>(&counter);
}

/// A program that polls less often in a second is doing something else between.
constexpr uint64_t min_polls = 100;

std::string names_of(DAT_EVD_FLAGS flags) {
    constexpr std::array<std::pair<int, const char*>, 6> names{{{DAT_EVD_DTO_FLAG, "DTO"},
                                                                {DAT_EVD_RMR_BIND_FLAG, "bind"},
                                                                {DAT_EVD_CONNECTION_FLAG, "connection"},
                                                                {DAT_EVD_CR_FLAG, "CR"},
                                                                {DAT_EVD_ASYNC_FLAG, "async"},
                                                                {DAT_EVD_SOFTWARE_FLAG, "software"}}};
    std::string text;
    for (const auto& [flag, name] : names) {
        if ((flags & flag) != 0) text.append(text.empty() ? "" : ",").append(name);
    }
    return text;
}

}  // namespace

EventDispatcher::Activity EventDispatcher::activity() const {
    return {.calls = peek(counters_[DCNT_EVD_DEQUEUE]) + peek(counters_[DCNT_EVD_WAIT]),
            .sleeps = peek(counters_[DCNT_EVD_WAIT_BLOCKED]),
            .events = peek(counters_[DCNT_EVD_DEQUEUE_FOUND]) + peek(events_waited_for_)};
}

void EventDispatcher::on_tick(const Tick& tick) {
    const Activity now = activity();
    const Activity before = std::exchange(activity_at_tick_, now);
    if (now.calls != before.calls) last_call_ = tick.now;
    if (now.events != before.events) last_event_ = tick.now;
    if (now.calls - before.calls < min_polls && now.sleeps == before.sleeps) polling_since_ = tick.now;
}

void EventDispatcher::report(Report& report) {
    collect_what_fits();  // Only a poll shows what a card's CQ holds.
    std::unique_lock held{lock()};
    const Activity now = activity();
    const uint32_t events = events_.size();
    const uint32_t threshold = waiters_.has_waiters() ? threshold_ : 0;
    const bool has_cno_waiter = notifier_ && is_enabled_ && notifier_->has_waiters();
    const auto counters = counters_;
    held.unlock();

    begin_record(report, "evds")
        .text("takes", names_of(flags_).c_str())
        .number("events", events)
        .number("length", length_)
        .flag("waiter", threshold > 0)
        .number("threshold", threshold)
        .number("cno", id_of(notifier_.get()))
        .flag("cno_waiter", has_cno_waiter)
        .number("dequeues", counters[DCNT_EVD_DEQUEUE])
        .number("waits", counters[DCNT_EVD_WAIT])
        .seconds_since("last_call_seconds", now.calls != activity_at_tick_.calls ? report.now() : last_call_)
        .seconds_since("last_event_seconds", now.events != activity_at_tick_.events ? report.now() : last_event_)
        .seconds_since("polling_seconds", polling_since_);
}

}  // namespace dapl
