// Estimates how long the work of one queue has been outstanding, from a look at its two counters each second. So a
// post reads no clock. An age is never too high. The adapter's lock guards it.
#pragma once

#include "dapl/support/reactor.h"

namespace dapl {

class WorkAges {
public:
    /// The work from `oldest` up to `next` is outstanding.
    void sample(uint32_t oldest, uint32_t next, Clock::time_point now) {
        if (next != newer_.next) newer_ = {next, now};
        if (!older_.covers(oldest)) older_ = newer_;
    }
    void start_at(uint32_t next) { older_ = newer_ = {next, Clock::now()}; }

    /// For work that is outstanding, straight after a sample.
    [[nodiscard]] Clock::time_point posted_by(uint32_t sequence) const {
        return older_.covers(sequence) ? older_.time : newer_.time;
    }
    [[nodiscard]] Clock::time_point last_post() const { return newer_.time; }

private:
    /// All work before `next` had been posted by `time`.
    struct Mark {
        uint32_t next;
        Clock::time_point time;

        [[nodiscard]] bool covers(uint32_t sequence) const { return static_cast<int32_t>(next - sequence) > 0; }
    };

    Mark older_{};
    Mark newer_{};
};

}  // namespace dapl
