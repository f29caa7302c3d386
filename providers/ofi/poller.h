// What a poll of one CQ does: it reads the sockets of that CQ's QPs, and sends what they have put off. It owns an
// epoll set of those sockets, on which a thread can also sleep. Its own lock guards it, and comes before those of QPs.
//
// In polled mode it takes each QP that has traffic away from the service thread, which is then not woken for that.
// It gives them all back once the polls have stopped.
#pragma once

#include "providers/software/completion_queue.h"
#include "providers/software/visit_list.h"

namespace dapl::ofi {

class RcQp;

class Poller final : private software::Progress::Link {
    struct Taken;

public:
    static constexpr uint32_t looks_before_yield = 16;  ///< Each is a system call.

    /// A QP's place with the poller of one of its CQs.
    struct Member : ListHook<>, ListHook<Taken> {
        RcQp* qp{};
        Poller* poller{};
        bool is_listed{};
    };

    Poller(Reactor& reactor, software::PolledLinks& polled);

    /// Each QP that is made calls it, under the adapter's lock.
    Status open();
    /// Any thread may call these three.
    [[nodiscard]] int descriptor() const { return descriptor_; }
    void count_socket(int change) { sockets_ += change; }
    void ask_for_visit(Member& member) { visits_.join(member); }

    // These are for its CQ.
    uint32_t poll(software::Poll how);
    void rest() {}
    void on_sleeper();
    void detach(transport::Qp& qp);

private:
    /// Each returns how many QPs have had traffic.
    uint32_t visit(software::Poll how, bool is_last);
    uint32_t read(software::Poll how);
    /// Reads one, and sends what that allows. The caller has not its lock.
    bool read(Member& member, software::Poll how);
    void take(Member& member);

    bool make_progress() override;
    void set_polled(bool /*is_polled*/) override {}
    void on_poller_sleeping() override;

    BiasedLock lock_{BiasedLock::poller_rank};
    software::Progress progress_;
    Descriptor epoll_;
    std::atomic<int> descriptor_ = -1;
    std::atomic<int> sockets_{};
    software::VisitList<Member> visits_;
    List<Member, Taken> taken_;
    Member* newest_{};  ///< The one that had traffic last.
    bool asks_epoll_next_{};
};

using Cq = software::PolledCq<Poller>;

}  // namespace dapl::ofi
