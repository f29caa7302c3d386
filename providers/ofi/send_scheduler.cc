#include "providers/ofi/send_scheduler.h"

namespace dapl::ofi {
namespace {

using namespace std::chrono_literals;

/// An ACK of its own costs about as much time as this, and most consumers that answer a message do so within it.
constexpr auto ack_delay = 10us;
/// A consumer may take its last message and go off to compute. The service thread then sends what waits within two of
/// these intervals, and for a while no ACK is put off.
constexpr auto timer_interval = 1ms;
constexpr auto time_of_acks_at_once = 20ms;

}  // namespace

void SendScheduler::schedule_ack(Wire& wire, bool is_urgent) {
    if (is_urgent && !wire.ack_due) {
        const auto now = Clock::now();
        wire.ack_due = now < acks_at_once_until_ ? now : now + ack_delay;
        wire.ListHook<OwesAck>::unlink();
        start_timer();
    }
    if (!wire.ListHook<OwesAck>::is_linked()) (is_urgent ? urgent_acks_ : delayed_acks_).push_back(wire);
    progress_.tick_soon();
}

void SendScheduler::schedule_flush(Wire& wire) {
    if (!wire.ListHook<Unflushed>::is_linked()) unflushed_.push_back(wire);
    has_new_unflushed_ = true;
    start_timer();
}

void SendScheduler::begin_poll() {
    if (!std::exchange(has_new_unflushed_, false)) flush_wires();
    has_polled_.store(true, std::memory_order_relaxed);
}

void SendScheduler::end_poll() {
    if (urgent_acks_.empty()) return;
    const auto now = Clock::now();
    while (!urgent_acks_.empty() && urgent_acks_.front().ack_due <= now) urgent_acks_.front().send_ack();
}

void SendScheduler::send_urgent() {
    flush_wires();
    while (!urgent_acks_.empty()) urgent_acks_.front().send_ack();
}

void SendScheduler::send_delayed_acks() {
    while (!delayed_acks_.empty()) delayed_acks_.front().send_ack();
}

/// A wire that libfabric has no room for comes back into the list.
void SendScheduler::flush_wires() {
    List<Wire, Unflushed> wires;
    wires.swap(unflushed_);
    while (!wires.empty()) wires.front().flush();
}

void SendScheduler::start_timer() {
    has_scheduled_.store(true, std::memory_order_relaxed);
    if (!std::exchange(is_timer_running_, true)) timer_.start(timer_interval);
}

void SendScheduler::on_timer() {
    if (has_polled_.exchange(false) && has_scheduled_.exchange(false)) return timer_.start(timer_interval);
    const std::scoped_lock held{lock_};
    is_timer_running_ = false;
    const auto now = Clock::now();
    if (!urgent_acks_.empty() && urgent_acks_.front().ack_due < now - timer_interval)
        acks_at_once_until_ = now + time_of_acks_at_once;
    send_urgent();
}

}  // namespace dapl::ofi
