// Decides who moves each channel along: a consumer's thread that polls, or the service thread.
// Used under the adapter's lock.
//
// A peer rings a bell, by writing to the socket, unless the channel is muted. A channel is muted
// while a consumer is seen to poll it. Since the consumer may stop at any time, a tick looks after
// the muted ones. Pollers look only at channels that were busy lately, so idle ones cost nothing.
#pragma once

#include "providers/shm/channel.h"

namespace dapl::shm {

class Scheduler {
public:
    explicit Scheduler(Reactor& reactor);

    void poll() {
        ++polls_;
        // The poll that follows rest() comes from a thread that is about to sleep.
        const bool may_mute = !std::exchange(is_resting_, false);
        for (Channel& channel : active_) {
            if (!channel.progress()) continue;
            channel.was_busy_ = true;
            ++channel.polled_events_;
            if (!channel.is_muted_ && may_mute) [[unlikely]]
                consider_muting(channel);
        }
    }

    void activate(Channel& channel) {
        channel.was_busy_ = true;
        if (!channel.is_linked()) [[unlikely]]
            enlist(channel);
    }

    /// Nobody may poll for a while.
    void rest();
    void on_bell(Channel& channel);

private:
    void enlist(Channel& channel);
    void consider_muting(Channel& channel);
    static void unmute(Channel& channel);
    void tick();
    void sweep();

    List<Channel> active_;
    uint64_t polls_{};
    uint64_t polls_at_tick_{};
    bool is_resting_{};
    Timer tick_;
    Timer sweep_;
};

}  // namespace dapl::shm
