// A mutex that needs no construction, and that a thread cannot be cancelled in.
#pragma once

#include <pthread.h>

#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <cstdint>

namespace dapl {

inline void relax_cpu() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
}

/// A value that no other live thread has. GCC lacks the builtin on some processors, such as POWER.
inline const void* thread_identity() {
#if defined(__x86_64__) || defined(__aarch64__)
    return __builtin_thread_pointer();
#else
    return reinterpret_cast<const void*>(pthread_self());
#endif
}

class Lock {
public:
    void lock() {
        if (!try_lock()) [[unlikely]]
            wait();
    }
    bool try_lock() {
        uint32_t expected = unlocked;
        return state_.compare_exchange_strong(expected, locked, std::memory_order_acquire);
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

/// Makes a call at the end of its scope, however that ends.
template <class Call>
class AtExit : boost::noncopyable {
public:
    explicit AtExit(Call call) : call_{call} {}
    ~AtExit() { call_(); }

private:
    Call call_;
};

/// Adds one to a count while the result lives.
template <class Count>
[[nodiscard]] auto counted_in(Count& count) {
    ++count;
    return AtExit{[&count] { --count; }};
}

/// Lets go of a lock while the result lives.
template <class AnyLock>
[[nodiscard]] auto let_go_of(AnyLock& lock) {
    lock.unlock();
    return AtExit{[&lock] { lock.lock(); }};
}

}  // namespace dapl
