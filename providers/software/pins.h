// How a revocation waits for the copies that QPs have under way, though they share no lock while they copy.
// Nothing is allocated under its locks.
#pragma once

#include "dapl/support/biased_lock.h"
#include "dapl/support/list.h"

namespace dapl::software {

class Pin;

/// Those of one table of keys. Any thread may call it.
class Pins {
public:
    /// Returns once every copy that began before it has ended. Later ones see all that the caller had stored.
    void await_copies();

private:
    friend class Pin;

    std::mutex waiting_lock_;  ///< One thread waits at a time, and no pin goes meanwhile.
    std::mutex active_lock_;
    /// Those that have been locked since the last wait, so that idle connections cost the next one nothing.
    List<Pin> active_;
};

/// A QP locks it from its look at a key until the end of the copy. The QP's lock guards it.
class Pin : public ListHook<>, boost::noncopyable {
public:
    explicit Pin(Pins& all) : all_{all} {}
    ~Pin();

    void lock() {
        const uint32_t count = count_.load(std::memory_order_relaxed) + 1;
        if (has_membarrier.load(std::memory_order_relaxed)) [[likely]] {
            count_.store(count, std::memory_order_relaxed);  // The wait supplies the fence.
            std::atomic_signal_fence(std::memory_order_seq_cst);
        } else {
            count_ = count;
        }
        if (!is_active_) [[unlikely]]
            become_active();
    }
    void unlock() { count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

private:
    friend class Pins;
    [[gnu::noinline]] void become_active();

    Pins& all_;
    std::atomic<uint32_t> count_{};  ///< Odd while it is locked.
    std::atomic<bool> is_active_{};
};

}  // namespace dapl::software
