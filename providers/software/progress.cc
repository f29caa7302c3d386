#include "providers/software/progress.h"

#include <algorithm>

namespace dapl::software {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration min_interval = 1ms;
constexpr Clock::duration idle_time = 250ms;

/// A consumer that polls for a moment and then watches its memory would wait two ticks for every message. So each
/// time that one is found to have left work, its polls are ignored for twice as many of these. The first time is free,
/// since it may only have lost its processor.
constexpr Clock::duration back_off_period = 5ms;
constexpr uint32_t max_back_off_periods = 256;
/// Reset the back-off after this many completions in one tick.
constexpr uint32_t many_events = 8;

}  // namespace

void PolledLinks::on_thread_sleeping() {
    const std::scoped_lock lock{lock_};
    List<Progress> own;
    links_.remove_and_dispose_if([](const Progress& each) { return each.poller_ == pthread_self(); },
                                 [&](Progress* each) { own.push_back(*each); });
    while (!own.empty()) {
        Progress& each = own.front();
        links_.splice(links_.end(), own, own.begin());
        const auto unlocked = let_go_of(lock_);
        const std::scoped_lock link_lock{each.link_};
        each.link_.on_poller_sleeping();
    }
}

void Progress::wake() {
    mode_ = Mode::interrupt;
    is_backing_off_ = false;
    if (!is_tick_near_) timer_.start(idle_time);
}

void Progress::take_over() {
    mode_ = Mode::polled;
    link_.set_polled(true);
    tick_soon();
    const std::scoped_lock lock{polled_.lock_};
    polled_.links_.push_back(*this);
}

void Progress::leave_polled_links() {
    const std::scoped_lock lock{polled_.lock_};
    unlink();
}

void Progress::rest() {
    if (!is_polled()) return;
    mode_ = Mode::interrupt;
    link_.set_polled(false);
    leave_polled_links();
}

void Progress::tick_soon() {
    if (!std::exchange(is_tick_near_, true)) timer_.start(min_interval);
}

void Progress::tick() {
    const auto now = Clock::now();
    const bool was_polled = std::exchange(polls_at_tick_, polls_) != polls_;
    const uint32_t events_before = std::exchange(events_at_tick_, events_);
    const uint32_t events = events_at_tick_ - events_before;
    if (was_active_.exchange(false) || events > 0) idle_at_ = now + idle_time;
    if (is_polled() && events >= many_events) back_off_periods_ = 0;
    if (!is_polled() || !was_polled || now >= idle_at_) return serve(now);

    interval_ = std::clamp(2 * interval_, min_interval, max_interval_);
    timer_.start(interval_ - now.time_since_epoch() % interval_);  // So the ticks of all links fall together.
}

void Progress::serve(Clock::time_point now) {
    const std::scoped_lock lock{link_};
    const bool was_abandoned = is_polled();
    is_tick_near_ = false;
    interval_ = {};
    rest();
    if (was_abandoned) tick_soon();
    if (link_.make_progress()) {
        if (was_abandoned && now < idle_at_) {
            back_off_until_ = now + back_off_periods_ * back_off_period;
            back_off_periods_ = std::clamp(2 * back_off_periods_, 1U, max_back_off_periods);
        }
        idle_at_ = now + idle_time;
    }
    is_backing_off_ = now < back_off_until_ || now >= idle_at_;
    if (is_tick_near_) return;
    if (now < idle_at_) return timer_.start((is_backing_off_ ? std::min(back_off_until_, idle_at_) : idle_at_) - now);
    mode_ = Mode::idle;
    link_.on_idle();
}

}  // namespace dapl::software
