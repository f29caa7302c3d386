// An adapter's lock and its one service thread, with the descriptors and timers that the thread
// waits on. Callbacks run under the lock, and everything here is used under it.
#pragma once

#include <sys/epoll.h>

#include <boost/intrusive/set.hpp>
#include <chrono>
#include <thread>

#include "dapl/support/descriptor.h"
#include "dapl/support/list.h"
#include "dapl/support/lock.h"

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
    void stop();

private:
    friend class Reactor;
    Reactor& reactor_;
    Callback callback_;
    int descriptor_ = -1;
};

/// Calls back once on the service thread, after a delay.
class Timer : public SetHook {
public:
    Timer(Reactor& reactor, Callback callback) : reactor_{reactor}, callback_{callback} {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;

    void start(Clock::duration delay);
    void stop() { unlink(); }
    [[nodiscard]] bool is_running() const { return is_linked(); }

private:
    friend class Reactor;
    Reactor& reactor_;
    Callback callback_;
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
    friend class Reactor;
    Reactor& reactor_;
    Callback callback_;
};

class Reactor {
public:
    Reactor() = default;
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
    void unlock() {
        if (!deferred_.empty()) [[unlikely]]
            run_deferred();
        lock_.unlock();
    }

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
    void run_timers();
    void run(Callback callback);
    void run_deferred() noexcept;

    Lock lock_;
    List<Deferred> deferred_;
    Set<Watch, ByDescriptor> watches_;
    Set<Timer, ByDue> timers_;
    Descriptor epoll_;
    Bell bell_;
    Clock::time_point asleep_until_ = Clock::time_point::min();
    bool is_stopping_{};
    std::thread thread_;
};

}  // namespace dapl
