#include "providers/shm/scheduler.h"

namespace dapl::shm {
namespace {

using namespace std::chrono_literals;

/// How late data can land when a consumer stops polling without a word.
constexpr auto tick_interval = 1ms;
constexpr auto sweep_interval = 250ms;

/// A consumer that polls for a moment and then watches its memory would wait a tick for every
/// message. It gives itself away when the tick finds work after this few polled events...
constexpr uint32_t few_events = 8;
/// ...and then has to poll this many before its channel is muted again.
constexpr uint32_t penalty = 256;

}  // namespace

Scheduler::Scheduler(Reactor& reactor)
    : tick_{reactor, call<&Scheduler::tick>(this)}, sweep_{reactor, call<&Scheduler::sweep>(this)} {}

void Scheduler::enlist(Channel& channel) {
    active_.push_back(channel);
    if (!sweep_.is_running()) sweep_.start(sweep_interval);
}

void Scheduler::consider_muting(Channel& channel) {
    if (channel.penalty_ > 0) {
        --channel.penalty_;
        return;
    }
    channel.is_muted_ = true;
    channel.link_.own.wants_bell.store(0, std::memory_order_relaxed);
    if (!tick_.is_running()) tick_.start(tick_interval);
}

/// What the peer published before it could see this must be looked for afterwards.
void Scheduler::unmute(Channel& channel) {
    channel.is_muted_ = false;
    channel.link_.own.wants_bell = 1;
}

void Scheduler::rest() {
    is_resting_ = true;
    for (Channel& channel : active_) {
        if (channel.is_muted_) unmute(channel);
    }
}

void Scheduler::on_bell(Channel& channel) {
    if (!channel.is_muted_) unmute(channel);
    activate(channel);
    channel.progress();
}

void Scheduler::tick() {
    const bool is_polled = std::exchange(polls_at_tick_, polls_) != polls_;
    for (Channel& channel : active_) {
        if (!channel.is_muted_) continue;
        if (!is_polled) unmute(channel);
        const bool was_neglected = channel.progress() && channel.polled_events_ < few_events;
        channel.polled_events_ = 0;
        if (was_neglected) {
            channel.penalty_ = penalty;
            unmute(channel);
            channel.progress();
        }
        if (channel.is_muted_ && !tick_.is_running()) tick_.start(tick_interval);
    }
}

void Scheduler::sweep() {
    active_.remove_if([](const Channel& listed) {
        auto& channel = const_cast<Channel&>(listed);
        if (std::exchange(channel.was_busy_, false)) return false;
        unmute(channel);
        if (channel.progress()) return false;
        channel.requester_.trim();
        return true;
    });
    if (!active_.empty()) sweep_.start(sweep_interval);
}

}  // namespace dapl::shm
