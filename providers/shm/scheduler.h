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
    static constexpr uint32_t polls_before_yield = 256;

    explicit Scheduler(Reactor& reactor);

    void poll() {
        polls_.add();
        // The poll that follows rest() comes from a thread that is about to sleep.
        const bool may_mute = !std::exchange(is_resting_, false);
        for (Channel& channel : active_) note(channel, channel.progress(), may_mute);
    }

    template <class Offer>
    bool take(Offer offer) {
        polls_.add();
        bool is_taken = false;
        for (Channel& channel : active_) {
            // This leaves later messages in the ring, which only a muted channel is sure to be asked for again.
            const auto deliver = [&](transport::WorkId id, uint32_t length) {
                return !is_taken && (is_taken = offer(id, length));
            };
            note(channel, channel.is_muted_ ? channel.progress(deliver) : channel.progress(), true);
        }
        return is_taken;
    }

    void activate(Channel& channel) {
        channel.idle_polls_ = 0;
        channel.was_busy_ = true;
        if (!channel.is_linked()) [[unlikely]]
            enlist(channel);
    }

    /// Nobody may poll for a while.
    void rest();
    void on_bell(Channel& channel);

private:
    /// A consumer that only collects its completions, and then watches its memory, polls fewer times in vain.
    static constexpr uint32_t idle_polls_of_a_poller = 8;

    void note(Channel& channel, bool has_progressed, bool may_mute) {
        if (has_progressed) {
            channel.was_busy_ = true;
            channel.attention_.count_polled(1);
        }
        if (!channel.is_muted_ && may_mute && (has_progressed || ++channel.idle_polls_ == idle_polls_of_a_poller))
            [[unlikely]]
            consider_muting(channel);
    }

    void enlist(Channel& channel);
    void consider_muting(Channel& channel);
    static void unmute(Channel& channel);
    void tick();
    static void look_after(Channel& channel, bool is_polled);
    void sweep();

    List<Channel> active_;
    PollCount polls_;
    uint32_t polls_at_tick_{};
    bool is_resting_{};
    Timer tick_;
    Timer sweep_;
};

}  // namespace dapl::shm
