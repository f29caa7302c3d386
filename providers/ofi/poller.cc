#include "providers/ofi/poller.h"

#include "providers/ofi/socket_queue_pair.h"

namespace dapl::ofi {

/// A peer may be waiting for an ACK that has been put off, so the ticks stay close together.
Poller::Poller(Callback on_notify, Reactor& reactor, PolledLinks& polled)
    : Cq{on_notify}, progress_{reactor, polled, *this, std::chrono::milliseconds{2}} {}

Poller::~Poller() = default;

Status Poller::open_epoll() {
    if (epoll_) return Status::ok();
    epoll_ = Descriptor{epoll_create1(EPOLL_CLOEXEC)};
    if (!epoll_) return fail_errno(errno, "epoll_create1", "an EVD", DAT_RESOURCE_TEP);
    descriptor_ = epoll_.get();
    return Status::ok();
}

void Poller::move_links(Poll how) {
    progress_.begin_poll();
    if (sockets_.load(std::memory_order_relaxed) == 0) return;
    const std::scoped_lock held{lock_};
    const uint32_t visited = visit(how, false);
    if (const uint32_t events = visited + read(how); events > 0) {
        progress_.note_activity();
        progress_.end_poll(events);
    }
}

uint32_t Poller::visit(Poll how, bool is_last) {
    uint32_t events = 0;
    List<Member>& members = members_to_visit();
    for (auto next = members.begin(); next != members.end();) {
        Member& member = *next++;
        auto& qp = static_cast<SocketQp&>(*member.qp);
        if (!qp.lock(how)) continue;
        const std::scoped_lock held{std::adopt_lock, qp};
        if (qp.take_served()) {
            ++events;
            take(qp);
        }
        if (!qp.send_what_is_due(is_last)) end_visits(member);
    }
    return events;
}

uint32_t Poller::read(Poll how) {
    // To read a socket that has had traffic saves asking epoll first. Among several, every other poll does so.
    if (newest_ != nullptr && (sockets_ == 1 || !std::exchange(asks_epoll_next_, true))) {
        if (read(*newest_, how)) return 1;
        if (sockets_ == 1 || !how.may_wait) return 0;
    }
    asks_epoll_next_ = false;

    std::array<epoll_event, 16> ready;
    const long count = syscall(SYS_epoll_pwait, epoll_.get(), ready.data(), ready.size(), 0, nullptr, 0);
    uint32_t events = 0;
    for (const epoll_event& each : std::span{ready}.first(std::max(count, 0L))) {
        newest_ = static_cast<SocketQp*>(each.data.ptr);
        events += read(*newest_, how) ? 1 : 0;
    }
    return events;
}

bool Poller::read(SocketQp& qp, Poll how) {
    if (!qp.lock(how)) return false;
    const std::scoped_lock held{std::adopt_lock, qp};
    if (!qp.is_connected()) {
        newest_ = nullptr;
        return false;
    }
    if (!qp.receive()) return false;
    take(qp);
    qp.transmit();
    return true;
}

void Poller::take(SocketQp& qp) {
    if (!progress_.is_polled() || qp.poller() != nullptr) return;
    qp.set_poller(this);
    taken_.push_back(qp);
}

Status Poller::arm(bool solicited_only) {
    progress_.on_arm();
    return Cq::arm(solicited_only);
}

void Poller::note_sleeper() {
    progress_.on_sleeper();
    const std::scoped_lock held{lock_};
    on_poller_sleeping();
}

void Poller::on_poller_sleeping() { visit({.may_wait = true}, true); }

bool Poller::make_progress() {
    bool had_work = false;
    while (!taken_.empty()) {
        auto& qp = static_cast<SocketQp&>(taken_.front());
        taken_.pop_front();
        const std::scoped_lock held{qp};
        had_work = qp.give_back() || had_work;
    }
    return had_work;
}

void Poller::detach(transport::Qp& qp) {
    const std::scoped_lock held{lock_};
    Cq::detach(qp);
    if (static_cast<Qp&>(qp).attr().is_datagram) return;
    auto& reliable = static_cast<SocketQp&>(qp);
    const std::scoped_lock qp_held{reliable};
    if (reliable.poller() == this) reliable.unlink();
    if (newest_ == &reliable) newest_ = nullptr;
}

}  // namespace dapl::ofi
