// Decides when the ACKs and the open packets that wires have put off are sent. The engine's lock guards it.
#pragma once

#include "providers/ofi/wire.h"
#include "providers/software/progress.h"

namespace dapl::ofi {

class SendScheduler {
public:
    SendScheduler(Reactor& reactor, BiasedLock& lock, software::Progress& progress)
        : lock_{lock}, progress_{progress}, timer_{reactor, call<&SendScheduler::on_timer>(this)} {}

    /// An urgent ACK waits some microseconds for a frame to ride on, and any other until the next tick.
    void schedule_ack(Wire& wire, bool is_urgent);
    /// The wire is flushed by the first poll that follows no such call, or by the service thread.
    void schedule_flush(Wire& wire);

    // These two come around the reads of a consumer's poll.
    void begin_poll();
    void end_poll();
    /// Sends all that somebody may be waiting for.
    void send_urgent();
    void send_delayed_acks();

private:
    void flush_wires();
    void start_timer();
    void on_timer();

    BiasedLock& lock_;
    software::Progress& progress_;
    List<Wire, OwesAck> urgent_acks_;
    List<Wire, OwesAck> delayed_acks_;
    List<Wire, Unflushed> unflushed_;
    bool has_new_unflushed_{};
    bool is_timer_running_{};
    // The service thread clears these two without the lock.
    std::atomic<bool> has_polled_{};
    std::atomic<bool> has_scheduled_{};
    Clock::time_point acks_at_once_until_;
    Timer timer_;
};

}  // namespace dapl::ofi
