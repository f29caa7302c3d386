#include "providers/ofi/fabric/dispatcher.h"

namespace dapl::ofi {
namespace {

using namespace std::chrono_literals;

// The service thread polls without pause just after traffic, if it has no descriptor to sleep on. Then its pauses
// double. Even with a descriptor it needs some polls, since providers run their own timers only in those.
constexpr Clock::duration spin_time = 200us;
constexpr Clock::duration min_interval = 1ms;
constexpr Clock::duration max_tick_interval = 4ms;
constexpr Clock::duration max_interval = 64ms;

constexpr Clock::duration drain_time_at_close = 50ms;
/// Some providers leave their descriptor readable when there is nothing to do.
constexpr uint32_t new_events = EPOLLIN | EPOLLET;

class FabricCq final : public Cq {
public:
    FabricCq(Callback on_notify, Dispatcher& dispatcher) : Cq{on_notify}, dispatcher_{dispatcher} {}

    size_t poll(std::span<transport::Completion> completions) override {
        constexpr uint32_t polls_before_yield = 256;
        return poll_links(completions, polls_before_yield, [this](Poll how) {
            dispatcher_.poll(how);
            return 1;
        });
    }
    Status arm(bool solicited_only) override {
        dispatcher_.on_arm();
        return Cq::arm(solicited_only);
    }

private:
    Dispatcher& dispatcher_;
};

}  // namespace

Status open_fabric(transport::Host& host, PolledLinks& polled, const FabricChoice& choice,
                   std::chrono::milliseconds timeout, std::unique_ptr<Fabric>& fabric) {
    return transport::make<Dispatcher>(fabric, std::tie(host, polled, timeout), choice);
}

/// A peer may be waiting for an ACK that has been put off, so the ticks of `progress_` stay close together.
Dispatcher::Dispatcher(transport::Host& host, PolledLinks& polled, std::chrono::milliseconds timeout)
    : host_{host},
      progress_{host.reactor(), polled, *this, 2ms},
      max_pings_{static_cast<uint32_t>(std::chrono::ceil<std::chrono::seconds>(timeout).count())},
      watch_{host.reactor(), call<&Dispatcher::on_readable>(this)},
      poll_timer_{host.reactor(), call<&Dispatcher::serve>(this)},
      tick_timer_{host.reactor(), call<&Dispatcher::tick>(this)} {}

Status Dispatcher::open(const FabricChoice& choice) {
    DAPL_TRY(endpoint_.open(choice));
    if (has_wait_descriptor()) DAPL_TRY(watch_.start(endpoint_.wait_descriptor(), new_events));
    poll_timer_.start(min_interval);
    tick_timer_.start(1s);
    return Status::ok();
}

Dispatcher::~Dispatcher() {
    for (const auto deadline = Clock::now() + drain_time_at_close; endpoint_.is_sending() && Clock::now() < deadline;) {
        if (move(true) == 0) std::this_thread::sleep_for(100us);
    }
}

Status Dispatcher::create_cq(Callback on_notify, uint32_t length, std::unique_ptr<transport::Cq>& queue) {
    return transport::make<FabricCq>(queue, std::tie(on_notify, *this), length);
}

Status Dispatcher::create_qp(KeyTable& keys, const transport::QpAttr& attr, uint32_t number,
                             std::unique_ptr<transport::Qp>& qp) {
    return transport::make<FabricQp>(qp, std::tie(host_, *this, keys, attr, number));
}

Status Dispatcher::add(uint64_t stream, FabricQp& qp) {
    const std::scoped_lock held{lock_};
    if (!streams_.emplace(stream, &qp).second) return fail(error(DAT_INVALID_STATE), "it repeats an earlier request");
    stir();
    return Status::ok();
}

void Dispatcher::remove(uint64_t stream, FabricQp& qp) {
    const std::scoped_lock held{lock_};
    streams_.erase(stream);
    const std::scoped_lock newcomers_held{newcomers_lock_};
    qp.unlink();
}

void Dispatcher::ask_for_visits(FabricQp& qp) {
    {
        const std::scoped_lock held{newcomers_lock_};
        newcomers_.push_back(qp);
        has_newcomers_.store(true, std::memory_order_relaxed);
    }
    stir();
}

void Dispatcher::poll(Poll how) {
    progress_.begin_poll();
    std::unique_lock held{lock_, std::defer_lock};
    if (how.may_wait) {
        held.lock();
    } else if (!held.try_lock()) {
        return;
    }
    progress_.end_poll(move(!is_polled()));
}

uint32_t Dispatcher::move(bool is_last) {
    visit(is_last);
    RdmEndpoint::Events events;
    endpoint_.poll(events);
    if (events.completions > 0) progress_.note_activity();
    for (const RdmEndpoint::Event& event : events.list) {
        const auto found = streams_.find(event.stream);
        if (found == streams_.end()) {  // Its connection has gone.
            if (event.packet != nullptr) endpoint_.recycle(*event.packet);
            continue;
        }
        FabricQp& qp = *found->second;
        const std::scoped_lock held{qp};
        if (event.packet != nullptr) {
            qp.on_packet(*event.packet);
        } else {
            qp.on_failure(event.error);
        }
    }
    if (events.error != 0) [[unlikely]] {
        for (const auto& [stream, qp] : streams_) {
            const std::scoped_lock held{*qp};
            qp->on_failure(events.error);
        }
    }
    return events.completions;
}

void Dispatcher::visit(bool is_last) {
    if (has_newcomers_.load(std::memory_order_relaxed)) {
        const std::scoped_lock held{newcomers_lock_};
        visited_.splice(visited_.end(), newcomers_);
        has_newcomers_.store(false, std::memory_order_relaxed);
    }
    for (auto next = visited_.begin(); next != visited_.end();) {
        auto& qp = static_cast<FabricQp&>(*next++);
        const std::scoped_lock held{qp};
        if (!qp.visit(is_last)) qp.unlink();
    }
}

void Dispatcher::on_arm() {
    const std::scoped_lock held{lock_};
    progress_.on_arm();
    on_poller_sleeping();
}

void Dispatcher::on_poller_sleeping() {
    progress_.rest();
    visit(true);
    if (has_wait_descriptor()) return;
    spin_until_ = Clock::now() + spin_time;
    wake();
}

void Dispatcher::set_polled(bool is_polled) {
    if (has_wait_descriptor()) watch_.change(is_polled ? 0 : new_events);
    is_poll_far_off_ = false;
    if (!is_polled) wake();
}

void Dispatcher::wake() {
    has_new_work_ = true;
    is_poll_far_off_ = false;
    poll_timer_.start({});
}

void Dispatcher::on_readable() {
    has_new_work_ = true;
    serve();
}

void Dispatcher::serve() {
    std::unique_lock held{lock_};
    if (is_polled()) return;
    const bool had_traffic = move(true) > 0;
    const auto now = Clock::now();
    if (had_traffic) spin_until_ = now + spin_time;
    if (has_new_work_.exchange(false) || had_traffic) interval_ = {};

    const bool may_sleep = !had_traffic && endpoint_.may_sleep();
    const bool is_watchful = (!may_sleep && !streams_.empty()) || !visited_.empty() || endpoint_.is_sending();
    interval_ = std::clamp(2 * interval_, min_interval, is_watchful ? max_tick_interval : max_interval);
    is_poll_far_off_ = interval_ > min_interval;
    const bool spins = !may_sleep && now < spin_until_;
    poll_timer_.start(spins ? Clock::duration{} : interval_);
    held.unlock();
    if (spins && !had_traffic) std::this_thread::yield();
}

void Dispatcher::tick() {
    tick_timer_.start(1s);
    const std::scoped_lock held{lock_};
    for (const auto& [stream, qp] : streams_) {
        const std::scoped_lock qp_held{*qp};
        qp->tick(max_pings_);
    }
    endpoint_.tick();
}

}  // namespace dapl::ofi
