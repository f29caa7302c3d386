#include "providers/shm/scheduler.h"

namespace dapl::shm {
namespace {

constexpr std::chrono::milliseconds sweep_interval{250};
constexpr uint32_t events_in_a_spell = 256;

}  // namespace

Scheduler::Scheduler(Reactor& reactor)
    : tick_{reactor, call<&Scheduler::tick>(this), &polls_}, sweep_{reactor, call<&Scheduler::sweep>(this)} {}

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
    channel.link_.own.wants_wakeup = 0;
    channel.link_.own.is_polling = 1;
    if (!tick_.is_running()) tick_.start(tick_interval);
}

/// What the peer published before it could see this must be looked for afterwards.
void Scheduler::unmute(Channel& channel) {
    if (std::exchange(channel.is_muted_, false)) {
        channel.link_.own.is_polling = 0;
        channel.needs_last_look_ = true;
    }
    channel.link_.own.wants_wakeup.exchange(1);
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
    const bool is_polled = std::exchange(polls_at_tick_, polls_.value()) != polls_.value();
    for (Channel& channel : active_) {
        if (channel.is_muted_) {
            look_after(channel, is_polled);
        } else if (std::exchange(channel.needs_last_look_, false)) {
            channel.progress();
        }
        if ((channel.is_muted_ || channel.needs_last_look_) && !tick_.is_running()) tick_.start(tick_interval);
    }
}

void Scheduler::look_after(Channel& channel, bool is_polled) {
    if (!is_polled) unmute(channel);
    const bool has_few_events = channel.attention_.polled_few_events();
    // Sends that nobody was waiting for are no sign of neglect.
    if (!channel.requester_.is_awaited()) channel.requester_.progress();
    if (!channel.progress() || !has_few_events) return;
    channel.penalty_ = channel.attention_.penalize() * events_in_a_spell;
    unmute(channel);
    channel.progress();
}

void Scheduler::sweep() {
    active_.remove_if([](const Channel& listed) {
        auto& channel = const_cast<Channel&>(listed);
        if (std::exchange(channel.was_busy_, false)) return false;
        unmute(channel);
        if (channel.progress() || channel.needs_last_look_) return false;
        channel.requester_.trim();
        return true;
    });
    if (!active_.empty()) sweep_.start(sweep_interval);
}

}  // namespace dapl::shm
