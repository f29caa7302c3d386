// Owns the wires that have sent their last frame, until their peers have closed too or a deadline has passed. The
// engine's lock guards it.
#pragma once

#include <mutex>

#include "dapl/support/biased_lock.h"
#include "providers/ofi/wire.h"

namespace dapl::ofi {

class LingeringWires {
public:
    LingeringWires(Reactor& reactor, BiasedLock& lock)
        : lock_{lock}, timer_{reactor, call<&LingeringWires::close_finished>(this)} {}
    ~LingeringWires() {
        const dat::NoCancellation no_cancellation;
        wires_.clear_and_dispose(close);
    }

    [[nodiscard]] bool empty() const { return wires_.empty(); }
    /// A wire that cannot linger is closed at once.
    void add(const std::shared_ptr<Wire>& wire) {
        constexpr std::chrono::seconds linger_time{1};
        if (wire->lingering_share) return;
        if (!wire->linger()) return wire->close();
        wire->lingering_share = wire;
        wire->linger_until = Clock::now() + linger_time;
        if (wires_.empty()) timer_.start(linger_time);
        wires_.push_back(*wire);
    }
    void on_wire_lost() { timer_.start({}); }
    /// It takes the lock.
    void close_finished() {
        const std::scoped_lock held{lock_};
        const auto now = Clock::now();
        wires_.remove_and_dispose_if([&](const Wire& wire) { return wire.is_lost() || wire.linger_until <= now; },
                                     close);
        if (!wires_.empty()) timer_.start(wires_.front().linger_until - now);
    }

private:
    static void close(Wire* wire) {
        const std::shared_ptr<Wire> share = std::move(wire->lingering_share);
        wire->close();
    }

    BiasedLock& lock_;
    List<Wire, Lingering> wires_;
    Timer timer_;
};

}  // namespace dapl::ofi
