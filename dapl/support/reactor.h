// An adapter's lock and its service thread, with the descriptors, timers and deferred calls that the thread
// waits for. Any thread may start and stop those. Their callbacks run under the adapter's lock, and they are
// destroyed under it.
#pragma once

#include <sys/epoll.h>

#include <boost/intrusive/set.hpp>
#include <chrono>
#include <span>
#include <thread>

#include "dapl/support/descriptor.h"
#include "dapl/support/list.h"
#include "dapl/support/scope.h"
#include "dapl/support/thread.h"

namespace dapl {

using Clock = std::chrono::steady_clock;

/// A method bound to its object. The method may destroy whatever holds the callback.
struct Callback {
    void (*function)(void*);
    void* object;

    void operator()() const { function(object); }
};

template <auto Method, class T>
Callback call(T* object) {
    return {[](void* self) { (static_cast<T*>(self)->*Method)(); }, object};
}

class Reactor;
using SetHook = boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Calls back on the service thread while a descriptor is ready, and now and then when it is not.
/// It must be stopped or destroyed before the descriptor is closed.
class Watch : public SetHook, boost::noncopyable {
public:
    Watch(Reactor& reactor, Callback callback) : reactor_{reactor}, callback_{callback} {}
    ~Watch() { stop(); }

    Status start(int descriptor, uint32_t events = EPOLLIN);
    /// Changes what a started watch waits for. Unlike a new start, it needs no memory.
    void change(uint32_t events);
    void stop();

private:
    friend class Reactor;
    Reactor& reactor_;
    Callback callback_;
    int descriptor_ = -1;
};

/// Calls back once on the service thread, after a delay.
class Timer : public SetHook, boost::noncopyable {
public:
    Timer(Reactor& reactor, Callback callback) : reactor_{reactor}, callback_{callback} {}
    ~Timer() { stop(); }

    void start(Clock::duration delay);
    void stop();
    [[nodiscard]] bool is_running() const;

private:
    friend class Reactor;
    Reactor& reactor_;
    Callback callback_;
    Clock::time_point due_;
};

/// Calls back once, as soon as the adapter's lock allows: just before its holder lets go, or else on the service
/// thread. So the data path reaches what that lock guards without waiting for it, and a control call puts off what
/// must not start in its middle.
class Deferred : public ListHook<>, boost::noncopyable {
public:
    Deferred(Reactor& reactor, Callback callback) : reactor_{reactor}, callback_{callback} {}
    ~Deferred() { stop(); }

    void start();
    void stop();

private:
    friend class AdapterLock;
    Reactor& reactor_;
    Callback callback_;
};

/// Runs what has been deferred before it lets go.
class AdapterLock {
public:
    /// While it lives, what this thread defers does not wake the service thread. This thread runs that at its end.
    class Promise : boost::noncopyable {
    public:
        explicit Promise(AdapterLock& lock);
        ~Promise();

    private:
        AdapterLock& lock_;
    };

    void lock() {
        mutex_.lock();
        holder_.store(pthread_self(), std::memory_order_relaxed);
    }
    void unlock() {
        run_deferred();
        holder_.store(0, std::memory_order_relaxed);
        mutex_.unlock();
    }
    [[nodiscard]] bool is_held_here() const { return holder_.load(std::memory_order_relaxed) == pthread_self(); }
    void run_deferred() noexcept;

private:
    friend class Deferred;

    std::mutex mutex_;
    std::atomic<pthread_t> holder_{};
    std::mutex deferred_lock_;
    std::atomic<bool> has_deferred_{};
    List<Deferred> deferred_;
};

class Reactor : boost::noncopyable {
public:
    explicit Reactor(AdapterLock& lock) : lock_{lock} {}
    ~Reactor() { stop(); }

    /// Makes the descriptors. Watches and timers can be set from here on, and fire after start(), which needs the lock.
    Status open();
    Status start(const char* thread_name, size_t stack_size);
    /// Joins the thread. Call it without the lock.
    void stop();
    [[nodiscard]] const Thread& thread() const { return thread_; }

    void lock() { lock_.lock(); }
    void unlock() { lock_.unlock(); }

private:
    friend class Watch;
    friend class Timer;
    friend class Deferred;

    struct ByDescriptor {
        using type = int;
        int operator()(const Watch& watch) const { return watch.descriptor_; }
    };
    struct ByDue {
        using type = Clock::time_point;
        const type& operator()(const Timer& timer) const { return timer.due_; }
    };
    template <class T, class Key>
    using Set =
        boost::intrusive::multiset<T, boost::intrusive::key_of_value<Key>, boost::intrusive::constant_time_size<false>>;

    void serve();
    int milliseconds_to_sleep();
    // These two are called with `sets_lock_`, and let go of it for each callback.
    void run_timers();
    void run(Callback callback);

    AdapterLock& lock_;
    std::mutex sets_lock_;  ///< Guards the two sets, and `asleep_until_`.
    Set<Watch, ByDescriptor> watches_;
    Set<Timer, ByDue> timers_;
    Descriptor epoll_;
    EventFd wakeup_;
    Clock::time_point asleep_until_ = Clock::time_point::min();
    bool is_stopping_{};
    Thread thread_;
};

}  // namespace dapl
