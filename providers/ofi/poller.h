// A CQ whose polls read the sockets of its QPs, and send what they have put off. It owns an
// epoll set of those sockets, on which a thread can also sleep. Its own lock guards it, and comes before those of QPs.
//
// In polled mode it takes each QP that has traffic away from the service thread, which is then not woken for that.
// It gives them all back once the polls have stopped.
#pragma once

#include "providers/software/completion_queue.h"

namespace dapl::ofi {

using namespace software;

class RcQp;
class SocketQp;

class Poller final : public Cq, private Progress::Link {
public:
    Poller(Callback on_notify, Reactor& reactor, PolledLinks& polled);
    ~Poller() override;

    /// Each QP that is made calls it, under the adapter's lock.
    Status open_epoll();
    /// Any thread may call these two.
    [[nodiscard]] int links_descriptor() const override { return descriptor_; }
    void count_socket(int change) { sockets_ += change; }

    size_t poll(std::span<transport::Completion> completions) override {
        constexpr uint32_t polls_before_yield = 16;  // Each is a system call.
        return poll_links(completions, polls_before_yield, [this](Poll how) {
            move_links(how);
            return 1;
        });
    }
    Status arm(bool solicited_only) override;
    void note_sleeper() override;
    void detach(transport::Qp& qp) override;

private:
    void move_links(Poll how);
    /// Each returns how many QPs have had traffic.
    uint32_t visit(Poll how, bool is_last);
    uint32_t read(Poll how);
    /// Reads one, and sends what that allows. The caller has not its lock.
    bool read(SocketQp& qp, Poll how);
    void take(SocketQp& qp);

    void lock() override { lock_.lock(); }
    void unlock() override { lock_.unlock(); }
    bool make_progress() override;
    void set_polled(bool /*is_polled*/) override {}
    void on_poller_sleeping() override;

    BiasedLock lock_{BiasedLock::poller_rank};
    Progress progress_;
    Descriptor epoll_;
    std::atomic<int> descriptor_ = -1;
    std::atomic<int> sockets_{};
    List<RcQp> taken_;
    SocketQp* newest_{};  ///< The one that had traffic last.
    bool asks_epoll_next_{};
};

}  // namespace dapl::ofi
