#include "providers/openib/neighbours.h"

#include "providers/openib/settings.h"

namespace dapl::openib {

/// The kernel keeps an address for a minute or more after its last use.
constexpr std::chrono::seconds neighbour_lifetime{10};

Neighbours::Neighbours(const Port& port, Reactor& reactor)
    : port_{port},
      expiry_timer_{reactor, call<&Neighbours::forget>(this)},
      deferred_report_{reactor, call<&Neighbours::tell_waiters>(this)} {}

Neighbours::~Neighbours() {
    is_stopping_ = true;
    for (Worker& worker : workers_) {
        if (worker.thread.has_started()) worker.thread.join();
    }
}

bool Neighbours::look_up(const transport::Route& route, Waiter waiter) {
    if (const auto pending = waiters_.find(route); pending != waiters_.end()) {
        pending->second.push_back(std::move(waiter));
        return true;
    }
    if (!pd_) pd_.reset(ibv_alloc_pd(port_.context()));
    std::list<Lookup> lookup{{.route = route,
                              .vector = port_.address_vector(route),
                              .tries_left = setting("DAPL_CM_ARP_RETRY_COUNT", 15),
                              .is_resolved = false}};
    const std::scoped_lock held{lock_};
    if (!pd_ || !add_worker()) return false;
    waiters_.emplace(route, std::vector{std::move(waiter)});
    queued_.splice(queued_.begin(), lookup);  // Ahead of the retries, which may be for hosts that are down.
    return true;
}

bool Neighbours::add_worker() {
    auto* idle = std::ranges::find(workers_, false, &Worker::is_running);
    if (idle == workers_.end()) return true;
    if (idle->thread.has_started()) idle->thread.join();
    Explanation unlogged;
    dat::succeeds([&] {
        idle->is_running = static_cast<bool>(unlogged.take_from(
            idle->thread.start("dapl-arp", Thread::stack_for_our_code, [this, idle] { work(*idle); })));
    });
    return std::ranges::any_of(workers_, &Worker::is_running);
}

void Neighbours::work(Worker& worker) {
    const std::scoped_lock held{lock_};
    while (!queued_.empty() && !is_stopping_) {
        std::list<Lookup> taken;
        taken.splice(taken.end(), queued_, queued_.begin());
        Lookup& lookup = taken.front();
        {
            const auto unlocked = let_go_of(lock_);
            errno = 0;
            // Any other failure comes at once, and is left for the call that counts to report.
            lookup.is_resolved = OwnedAh{ibv_create_ah(pd_.get(), &lookup.vector)} || errno != ETIMEDOUT;
        }
        const bool is_finished = lookup.is_resolved || --lookup.tries_left <= 0;
        std::list<Lookup>& next = is_finished ? finished_ : queued_;
        next.splice(next.end(), taken);
        if (is_finished) deferred_report_.start();
    }
    worker.is_running = false;
}

void Neighbours::tell_waiters() {
    std::list<Lookup> finished;
    {
        const std::scoped_lock held{lock_};
        finished.swap(finished_);
    }
    if (!expiry_timer_.is_running()) expiry_timer_.start(neighbour_lifetime);
    for (const Lookup& lookup : finished) {
        if (lookup.is_resolved) dat::succeeds([&] { resolved_.insert(lookup.route); });
        const auto waiters = waiters_.extract(lookup.route);
        for (const Waiter& waiter : waiters.mapped()) dat::succeeds([&] { waiter(lookup.is_resolved); });
    }
}

}  // namespace dapl::openib
