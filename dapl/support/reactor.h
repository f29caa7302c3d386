// An adapter's lock and its one service thread, with the descriptors and timers that the thread
// waits on. Callbacks run under the lock, and everything here is used under it.
#pragma once

#include <sys/epoll.h>

#include <boost/intrusive/set.hpp>
#include <chrono>
#include <span>
#include <thread>

#include "dapl/support/biased_lock.h"
#include "dapl/support/descriptor.h"
#include "dapl/support/list.h"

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
class Watch : public SetHook {
public:
    Watch(Reactor& reactor, Callback callback) : reactor_{reactor}, callback_{callback} {}
    ~Watch() { stop(); }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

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

/// Counts a consumer's polls, under the lock. The service thread reads it without.
class PollCount {
public:
    void add() { count_.store(value() + 1, std::memory_order_relaxed); }
    [[nodiscard]] uint32_t value() const { return count_.load(std::memory_order_relaxed); }

private:
    std::atomic<uint32_t> count_{};
};

/// Calls back once on the service thread, after a delay.
class Timer : public SetHook {
public:
    /// A timer that stands in for a poller is put off while `polls` grows quickly, since taking the
    /// lock from a busy thread costs that one dearly. `polls` must outlive the service thread.
    Timer(Reactor& reactor, Callback callback, const PollCount* polls = nullptr)
        : reactor_{reactor}, callback_{callback}, polls_{polls} {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;

    void start(Clock::duration delay);
    void stop() { unlink(); }
    [[nodiscard]] bool is_running() const { return is_linked(); }

private:
    friend class Reactor;
    Reactor& reactor_;
    Callback callback_;
    const PollCount* polls_;
    Clock::time_point due_;
};

/// Calls back just before this thread lets go of the lock: for work that must not start in the
/// middle of the call that found the need for it.
class Deferred : public ListHook<> {
public:
    Deferred(Reactor& reactor, Callback callback) : reactor_{reactor}, callback_{callback} {}
    Deferred(const Deferred&) = delete;
    Deferred& operator=(const Deferred&) = delete;

    void start();
    void stop() { unlink(); }

private:
    friend class AdapterLock;
    Reactor& reactor_;
    Callback callback_;
};

/// Runs what has been deferred before it lets go.
class AdapterLock : private BiasedLock {
public:
    using BiasedLock::enter;
    using BiasedLock::leave;  ///< After enter(), where nothing has been deferred.
    using BiasedLock::lock;
    using BiasedLock::start_over;

    [[nodiscard]] bool has_deferred() const { return has_deferred_; }
    void unlock() {
        if (has_deferred_) [[unlikely]]
            run_deferred();
        BiasedLock::unlock();
    }
    [[gnu::cold]] void run_deferred() noexcept;

private:
    friend class Deferred;
    bool has_deferred_{};
    List<Deferred> deferred_;
};

class Reactor {
public:
    explicit Reactor(AdapterLock& lock) : lock_{lock} {}
    ~Reactor() { stop(); }
    Reactor(const Reactor&) = delete;
    Reactor& operator=(const Reactor&) = delete;

    /// Makes the descriptors. Watches and timers can be set from here on, and fire after start().
    Status open();
    Status start();
    /// Joins the thread. Call it without the lock.
    void stop();
    [[nodiscard]] bool is_this_thread() const { return thread_.get_id() == std::this_thread::get_id(); }

    void lock() { lock_.lock(); }
    void unlock() { lock_.unlock(); }

    /// Lets go of the lock while it lives.
    class Unlocked {
    public:
        explicit Unlocked(Reactor& reactor) : reactor_{reactor} { reactor_.unlock(); }
        ~Unlocked() { reactor_.lock(); }
        Unlocked(const Unlocked&) = delete;
        Unlocked& operator=(const Unlocked&) = delete;

    private:
        Reactor& reactor_;
    };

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
    /// Gives up the lock meanwhile. Returns what epoll_wait does.
    int sleep(std::span<epoll_event> events);
    void run_timers();
    void run(Callback callback);

    AdapterLock& lock_;
    Set<Watch, ByDescriptor> watches_;
    Set<Timer, ByDue> timers_;
    Descriptor epoll_;
    EventFd wakeup_;
    Clock::time_point asleep_until_ = Clock::time_point::min();
    int busy_looks_{};  ///< In a row. Only the thread uses it.
    bool is_stopping_{};
    std::thread thread_;
};

}  // namespace dapl
