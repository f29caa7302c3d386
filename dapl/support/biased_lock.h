// A mutex that one thread can take with plain loads and stores. Every post and poll takes one, and an
// atomic instruction there would wait for each store that is on its way to a peer's cache.
//
// The first thread to take it many times in a row is favoured. Any other takes the favour away with
// membarrier(2), which costs some microseconds, and the same thread can then earn it again.
#pragma once

#include "dapl/support/lock.h"

namespace dapl {

class BiasedLock {
public:
    /// No thread is favoured before this. It is quickest while the process has one thread.
    static void prepare_process();
    static void never_favour_this_thread();

    /// Returns false unless this thread is favoured. After true, leave() or unlock() lets go.
    bool enter() {
        const void* self = favoured_.load(std::memory_order_relaxed);
        if (self != __builtin_thread_pointer()) [[unlikely]]
            return false;
        is_inside_.store(true, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (favoured_.load(std::memory_order_acquire) == self) [[likely]]
            return true;
        leave();
        return false;
    }
    void leave() { is_inside_.store(false, std::memory_order_release); }

    void lock() {
        if (!enter()) lock_slowly();
    }
    void unlock() { is_held_slowly_ ? unlock_slowly() : leave(); }

    /// Lets any thread earn the favour. Call it with the lock, once its other users have gone.
    void start_over() {
        favoured_ = candidate_ = last_holder_ = nullptr;
        streak_ = 0;
    }

private:
    [[gnu::cold]] void lock_slowly();
    [[gnu::cold]] void unlock_slowly();

    std::atomic<const void*> favoured_{};  ///< Null, or the candidate.
    std::atomic<bool> is_inside_{};        ///< Only the candidate writes it, so that never changes.
    bool is_held_slowly_{};
    Lock mutex_;
    const void* candidate_{};
    const void* last_holder_{};
    uint32_t streak_{};
};

}  // namespace dapl
