#include "providers/ofi/poller.h"

#include "providers/ofi/queue_pair.h"

namespace dapl::ofi {

/// A peer may be waiting for an ACK that has been put off, so the ticks stay close together.
Poller::Poller(Reactor& reactor, PolledLinks& polled)
    : progress_{reactor, polled, lock_, *this, std::chrono::milliseconds{2}} {}

Status Poller::open() {
    if (epoll_) return Status::ok();
    epoll_ = Descriptor{epoll_create1(EPOLL_CLOEXEC)};
    if (!epoll_) return fail_errno(errno, "epoll_create1", "an EVD", DAT_RESOURCE_TEP);
    descriptor_ = epoll_.get();
    return Status::ok();
}

uint32_t Poller::poll(Poll how) {
    progress_.begin_poll(how);
    if (sockets_.load(std::memory_order_relaxed) == 0) return 1;
    const std::scoped_lock held{lock_};
    const uint32_t visited = visit(how, false);
    if (const uint32_t events = visited + read(how); events > 0) {
        progress_.note_activity();
        progress_.end_poll(events, how);
    }
    return 1;
}

uint32_t Poller::visit(Poll how, bool is_last) {
    uint32_t events = 0;
    List<Member>& members = visits_.members();
    for (auto next = members.begin(); next != members.end();) {
        Member& member = *next++;
        RcQp& qp = *member.qp;
        if (!how.take(qp.lock())) continue;
        const std::scoped_lock held{std::adopt_lock, qp.lock()};
        if (qp.take_news()) {
            ++events;
            take(member);
        }
        if (!qp.send_what_is_due(is_last)) VisitList<Member>::leave(member);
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
        newest_ = static_cast<Member*>(each.data.ptr);
        events += read(*newest_, how) ? 1 : 0;
    }
    return events;
}

bool Poller::read(Member& member, Poll how) {
    RcQp& qp = *member.qp;
    if (!how.take(qp.lock())) return false;
    const std::scoped_lock held{std::adopt_lock, qp.lock()};
    if (!qp.is_connected()) {
        newest_ = nullptr;
        return false;
    }
    if (!qp.receive()) return false;
    take(member);
    qp.transmit();
    return true;
}

void Poller::take(Member& member) {
    if (!progress_.is_polled() || member.qp->is_polled()) return;
    member.qp->set_polled(true);
    taken_.push_back(member);
}

void Poller::on_sleeper() {
    const std::scoped_lock held{lock_};
    on_poller_sleeping();
}

void Poller::on_poller_sleeping() { visit({.may_take_over = false, .may_wait = true}, true); }

bool Poller::make_progress() {
    bool had_work = false;
    for (; !taken_.empty(); taken_.pop_front()) {
        RcQp& qp = *taken_.front().qp;
        const std::scoped_lock held{qp.lock()};
        had_work = qp.give_back() || had_work;
    }
    return had_work;
}

void Poller::detach(transport::Qp& qp) {
    if (static_cast<Qp&>(qp).attr().is_datagram) return;
    Member& member = static_cast<RcQp&>(qp).member_of(*this);
    const std::scoped_lock held{lock_};
    visits_.remove(member);
    member.ListHook<Taken>::unlink();
    if (newest_ == &member) newest_ = nullptr;
}

}  // namespace dapl::ofi
