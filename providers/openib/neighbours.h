// Has the kernel find the MAC addresses of RoCE peers. It does that inside the calls that take an address vector, waits
// there for up to a second, and fails if ARP has had no answer by then. So threads of this class make such a call
// first, and repeat it. The calls that count then find the address in the kernel's cache.
//
// It owns those threads, which exist only while there is work. Used under the adapter's lock.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>

#include "dat/common/boundary.h"
#include "providers/openib/port.h"

namespace dapl::openib {

class Neighbours : boost::noncopyable {
public:
    static constexpr const char* hold_up =
        "its RoCE address does not resolve (is its host down, or not on this fabric? See ip neigh)";

    Neighbours(const Port& port, Reactor& reactor);
    /// Waits for the calls that are under way.
    ~Neighbours();

    /// Returns false if the caller can use the route now. Otherwise `then(is_resolved)` is called later.
    template <class Then>
    bool defers(const transport::Route& route, Then then) {
        bool is_deferred = false;
        if (port_.is_ethernet() && !resolved_.contains(route))
            dat::succeeds([&] { is_deferred = look_up(route, then); });
        return is_deferred;
    }

private:
    using Waiter = std::function<void(bool is_resolved)>;

    struct Lookup {
        transport::Route route;
        ibv_ah_attr vector;
        long tries_left;
        bool is_resolved;
    };

    struct Worker {
        Thread thread;
        bool is_running{};
    };

    /// Returns false if there is no means to do it. If it throws, nothing has changed.
    bool look_up(const transport::Route& route, Waiter waiter);
    /// Needs `lock_`. Returns whether any worker runs.
    bool add_worker();
    void work(Worker& worker);
    void tell_waiters();
    void forget() { resolved_.clear(); }

    const Port& port_;
    OwnedPd pd_;
    std::set<transport::Route> resolved_;
    std::map<transport::Route, std::vector<Waiter>> waiters_;
    Timer expiry_timer_;
    Deferred deferred_report_;
    std::atomic<bool> is_stopping_{};

    std::mutex lock_;  ///< Guards the rest.
    std::list<Lookup> queued_;
    std::list<Lookup> finished_;
    std::array<Worker, 16> workers_;
};

}  // namespace dapl::openib
