// The lock of one object on the data path. The thread that keeps taking it needs only plain loads and stores,
// where an atomic instruction would wait for each store that is on its way to a peer's cache.
//
// The lock becomes biased to a thread that takes it many times in a row. Any other revokes that with membarrier(2),
// which costs some microseconds, and can then gain the bias in the same way.
#pragma once

#include <atomic>
#include <cassert>

#include "dapl/support/scope.h"
#include "dapl/support/thread.h"

namespace dapl {

/// Nothing uses membarrier before this. It is quickest while the process has one thread.
void register_membarrier();
inline std::atomic<bool> has_membarrier;
/// Acts as a full fence in every thread of the process.
void fence_every_thread();

class BiasedLock {
public:
    /// A thread holds at most one lock of each rank at a time. A handle's lock has its kind as its rank.
    static constexpr uint8_t qp_rank = 12;
    static constexpr uint8_t srq_rank = 13;
    static constexpr uint8_t cq_rank = 14;
    static constexpr uint8_t poller_rank = 15;
    static constexpr uint8_t device_rank = 16;
    static constexpr uint8_t rank_count = 20;  ///< One thread's seats fill whole cache lines.

    /// Where one thread says which lock of one rank it is inside. A thread that has just lost the bias may
    /// still write that, so it cannot be in the lock. Seats are never freed.
    struct Seat {
        std::atomic<pthread_t> thread;
        std::atomic<const BiasedLock*> inside;
    };

    static void never_bias_to_this_thread();

    explicit constexpr BiasedLock(uint8_t rank) : rank_{rank} {}
    /// For a lock that passes to another object.
    void set_rank(uint8_t rank);

    void lock() {
        if (!enter()) [[unlikely]]
            lock_slowly();
    }
    bool try_lock() { return enter() || try_lock_slowly(); }
    void unlock() {
        if (holder_ == nullptr) [[unlikely]]
            return unlock_slowly();
        holder_->inside.store(nullptr, std::memory_order_release);
    }

    /// Takes the lock if it is biased to this thread.
    bool enter() {
        Seat* seat = biased_to_.load(std::memory_order_relaxed);
        if (seat->thread.load(std::memory_order_relaxed) != pthread_self()) [[unlikely]]
            return false;
        assert(seat->inside == nullptr);
        seat->inside.store(this, std::memory_order_release);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (biased_to_.load(std::memory_order_acquire) != seat) [[unlikely]] {
            seat->inside.store(nullptr, std::memory_order_release);
            return false;
        }
        holder_ = seat;
        return true;
    }

private:
    bool try_take() { return !is_taken_.load(std::memory_order_relaxed) && !is_taken_.exchange(true); }
    [[gnu::cold]] void lock_slowly() noexcept;
    [[gnu::cold]] bool try_lock_slowly() noexcept;
    [[gnu::cold]] void unlock_slowly() noexcept;
    /// Returns the seat that had the bias. Its thread may still be inside.
    Seat* revoke_bias();

    static inline Seat nobody;

    std::atomic<Seat*> biased_to_{&nobody};
    Seat* holder_{};  ///< Null while it is taken without the bias.
    pthread_t last_thread_{};
    std::atomic<bool> is_taken_{};  ///< Without the bias.
    uint16_t streak_{};
    uint8_t rank_;
};

}  // namespace dapl
