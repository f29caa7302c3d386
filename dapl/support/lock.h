// A mutex that needs no construction, and that a thread cannot be cancelled in.
#pragma once

#include <atomic>
#include <cstdint>

namespace dapl {

inline void relax_cpu() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
}

class Lock {
public:
    void lock() {
        uint32_t expected = unlocked;
        if (!state_.compare_exchange_strong(expected, locked, std::memory_order_acquire)) [[unlikely]]
            wait();
    }

    void unlock() {
        if (state_.exchange(unlocked, std::memory_order_release) == contended) [[unlikely]]
            wake();
    }

private:
    enum : uint32_t { unlocked, locked, contended };

    void wait();
    void wake();

    std::atomic<uint32_t> state_{unlocked};
};

}  // namespace dapl
