#include "dapl/support/lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace dapl {

void Lock::wait() {
    // A polling thread lets go only for an instant, which a sleeper would always miss.
    constexpr int looks_between_sleeps = 200;
    uint32_t taken_as = locked;
    for (;;) {
        for (int look = 0; look < looks_between_sleeps; ++look) {
            uint32_t expected = unlocked;
            if (state_.load(std::memory_order_relaxed) == unlocked &&
                state_.compare_exchange_strong(expected, taken_as, std::memory_order_acquire)) {
                return;
            }
            relax_cpu();
        }
        if (state_.exchange(contended, std::memory_order_acquire) == unlocked) return;
        syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, contended, nullptr);
        taken_as = contended;
    }
}

void Lock::wake() { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace dapl
