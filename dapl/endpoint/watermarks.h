// An EP's limits on how many receives it may hold. Past the soft one the consumer is told once, and past the hard one
// the connection breaks. The adapter's lock guards them.
#pragma once

#include <atomic>

#include "dapl/support/reactor.h"

namespace dapl {

class Endpoint;

class Watermarks {
public:
    static constexpr uint32_t none = UINT32_MAX;

    explicit Watermarks(Endpoint& endpoint);

    void set(uint32_t soft, uint32_t hard);
    void set_soft(uint32_t soft) { set(soft, hard_); }

    // Any thread may call these.
    [[nodiscard]] const std::atomic<uint32_t>& lowest() const { return lowest_; }
    void note_receives(uint32_t count);
    /// Messages arrive one at a time, so an EP holds at most one receive of its SRQ.
    void note_shared_receive() { note_receives(1); }

private:
    void check();

    Endpoint& endpoint_;
    uint32_t soft_ = none;
    uint32_t hard_ = none;
    std::atomic<uint32_t> lowest_ = none;
    std::atomic<uint32_t> most_receives_{};  ///< Since the last check.
    Deferred deferred_check_;
};

}  // namespace dapl
