#include "dapl/support/biased_lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "dapl/support/cache_line.h"
#include "dat/common/boundary.h"

namespace dapl {
namespace {

/// Long enough that revoking the bias costs less than the streak did.
constexpr uint16_t streak_for_bias = 256;

using Seats = std::array<BiasedLock::Seat, BiasedLock::rank_count>;
/// A new thread at the address of one that has ended takes over its seats.
alignas(cache_line) std::array<Seats, 1024> seats_of_threads;

thread_local bool may_gain_bias = true;

/// Null once every place is taken.
BiasedLock::Seat* seat_of_this_thread(uint8_t rank) {
    const pthread_t self = pthread_self();
    for (Seats& seats : seats_of_threads) {
        pthread_t owner = seats[0].thread;
        if (owner != self && (owner != 0 || !seats[0].thread.compare_exchange_strong(owner, self))) continue;
        seats[rank].thread = self;
        return &seats[rank];
    }
    return nullptr;
}

void pause_for(std::chrono::microseconds time) {
    const dat::NoCancellation no_cancellation;
    std::this_thread::sleep_for(time);
}

/// It mostly spins, since a polling thread unlocks only for an instant, which a sleeper would always miss. It yields
/// before it sleeps, in case the holder needs this processor: an idle virtual processor can take milliseconds to wake.
void back_off(unsigned attempt) {
    constexpr unsigned spins = 200;
    constexpr unsigned yields = 16;
    const unsigned step = attempt % (spins + yields + 1);
    if (step < spins) return relax_cpu();
    if (step < spins + yields) return std::this_thread::yield();
    pause_for(std::chrono::microseconds{20});
}

}  // namespace

void register_membarrier() {
    has_membarrier = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void fence_every_thread() {
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) return;
    // A seccomp filter now denies membarrier. No store stays in a processor's buffer for this long.
    has_membarrier = false;
    pause_for(std::chrono::milliseconds{1});
}

void BiasedLock::never_bias_to_this_thread() { may_gain_bias = false; }

void BiasedLock::set_rank(uint8_t rank) {
    lock_slowly();
    rank_ = rank;
    streak_ = 0;
    is_taken_.store(false, std::memory_order_release);
}

BiasedLock::Seat* BiasedLock::revoke_bias() {
    Seat* seat = biased_to_.load(std::memory_order_relaxed);
    if (seat == &nobody) return seat;
    biased_to_ = &nobody;
    if (seat->thread != pthread_self()) fence_every_thread();
    return seat;
}

void BiasedLock::lock_slowly() noexcept {
    for (unsigned attempt = 0; !try_take(); ++attempt) back_off(attempt);
    const Seat* seat = revoke_bias();
    for (unsigned attempt = 0; seat->inside == this; ++attempt) back_off(attempt);
    holder_ = nullptr;
}

bool BiasedLock::try_lock_slowly() noexcept {
    if (biased_to_.load()->inside == this || !try_take()) return false;
    if (Seat* seat = revoke_bias(); seat->inside == this) {
        biased_to_ = seat;
        is_taken_.store(false, std::memory_order_release);
        return false;
    }
    holder_ = nullptr;
    return true;
}

void BiasedLock::unlock_slowly() noexcept {
    const pthread_t self = pthread_self();
    streak_ = last_thread_ == self ? (streak_ + 1) % streak_for_bias : 1;
    last_thread_ = self;
    if (streak_ == 0 && may_gain_bias && has_membarrier) {
        if (Seat* seat = seat_of_this_thread(rank_)) biased_to_ = seat;
    }
    is_taken_.store(false, std::memory_order_release);
}

}  // namespace dapl
