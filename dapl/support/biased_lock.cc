#include "dapl/support/biased_lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "dat/common/boundary.h"

namespace dapl {
namespace {

/// Long enough that taking the favour away again costs less than the streak did.
constexpr uint32_t streak_for_favour = 256;

std::atomic<bool> has_barrier;
thread_local bool may_be_favoured = true;

void pause_for(std::chrono::microseconds time) {
    const dat::NoCancellation no_cancellation;
    std::this_thread::sleep_for(time);
}

void order_every_thread() {
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) return;
    // A filter has come since it was registered. No store stays in a processor for this long.
    has_barrier = false;
    pause_for(std::chrono::milliseconds{1});
}

}  // namespace

void BiasedLock::prepare_process() {
    has_barrier = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void BiasedLock::never_favour_this_thread() { may_be_favoured = false; }

void BiasedLock::lock_slowly() {
    mutex_.lock();
    if (favoured_.load(std::memory_order_relaxed) != nullptr) {
        favoured_ = nullptr;
        order_every_thread();
    }
    // The favoured thread may be waiting for this very processor. It is let on without a sleep at first: both
    // would then sleep, and a virtual processor that has gone idle can take milliseconds to wake.
    constexpr int looks_before_yielding = 200;
    constexpr int looks_before_sleeping = looks_before_yielding + 16;
    for (int look = 0; is_inside_.load(std::memory_order_acquire); ++look) {
        if (look >= looks_before_sleeping) {
            pause_for(std::chrono::microseconds{20});
        } else {
            look < looks_before_yielding ? relax_cpu() : std::this_thread::yield();
        }
    }
    is_held_slowly_ = true;
}

void BiasedLock::unlock_slowly() {
    const void* self = __builtin_thread_pointer();
    streak_ = last_holder_ == self ? streak_ + 1 : 0;
    last_holder_ = self;
    if (streak_ == streak_for_favour && (candidate_ == nullptr || candidate_ == self) && may_be_favoured &&
        has_barrier) {
        favoured_ = candidate_ = self;
    }
    is_held_slowly_ = false;
    mutex_.unlock();
}

}  // namespace dapl
