// A reliable QP. From its connection's handshake on, it owns the link to its peer. Its own lock guards it.
//
// In interrupt mode the peer wakes the service thread by writing to the connection's socket.
#pragma once

#include "providers/shm/poll_list.h"
#include "providers/shm/receiver.h"
#include "providers/shm/sender.h"
#include "providers/software/progress.h"

namespace dapl::shm {

class RcQp final : public Qp, private Progress::Link {
public:
    RcQp(Local& local, const transport::QpAttr& attr, uint32_t number);

    Status post(const transport::Request& request) override {
        const std::scoped_lock held{lock_};
        if (is_stopped()) [[unlikely]] {
            complete_request(request.id, DAT_DTO_ERR_FLUSHED);
        } else {
            note_activity();
            channel_->sender.post(request);
        }
        return Status::ok();
    }
    std::optional<uint64_t> progress() override;

    // These are for its connection, and take the lock.
    void attach(const Rendezvous& rendezvous);
    void on_doorbell();
    /// Takes in what a peer that has gone had sent. Returns the state that it left.
    uint32_t on_hang_up();

    // These are for its poll lists, and take the lock if they have to.
    void poll(PollList::Member& member, Poll how);
    void rest();
    PollList::Member& member_of(const PollList& list) { return members_[members_[0].list == &list ? 0 : 1]; }

private:
    struct Channel : CacheAligned {
        Channel(Qp& qp, KeyTable& keys, const Rendezvous& rendezvous) : link{qp, keys, rendezvous} {}

        shm::Link link;
        Receiver receiver{link};
        Sender sender{link};
    };

    void note_activity() {
        if (progress_.note_activity()) join_poll_lists();
    }
    [[gnu::noinline]] void join_poll_lists();

    void stop_link() override;
    void resume() override { channel_->receiver.resume(); }
    [[nodiscard]] bool peer_lacks_receive() const override {
        return channel_ && channel_->link.peer.lacks_receive != 0;
    }
    bool make_progress() override;
    void set_polled(bool is_polled) override;
    void on_poller_sleeping() override;
    void on_idle() override { channel_->sender.trim(); }

    BiasedLock lock_{BiasedLock::qp_rank};
    std::unique_ptr<Channel> channel_;
    Progress progress_;
    std::array<PollList::Member, 2> members_;
    KeyTable& keys_;
};

inline void RcQp::poll(PollList::Member& member, Poll how) {
    auto& [link, receiver, sender] = *channel_;
    const bool is_due = progress_.begin_poll(how);
    const bool polls_again = progress_.is_polled() && !how.may_wait;
    const bool has_acks = polls_again ? sender.poll() : sender.has_work();
    receiver.prefetch_payload();
    const bool has_messages = receiver.has_work();
    const bool had_messages = std::exchange(member.had_messages, has_messages);
    if (!(is_due || has_acks || has_messages) || !how.take(lock_)) return;
    const std::scoped_lock held{std::adopt_lock, lock_};
    if (progress_.is_idle()) [[unlikely]]
        return VisitList<PollList::Member>::leave(member);
    // Looking for ACKs that nobody is waiting for would take the peer's cache line away from it.
    const bool is_full = is_due && progress_.take_full_poll();
    const bool has_sent = (is_full || has_acks) && sender.progress(polls_again && !is_full);
    // A message that was waited for is handed over at once, since a look at the next slot would miss the cache.
    const uint32_t max_count = polls_again && !had_messages ? 1 : slot_count;
    progress_.end_poll((receiver.has_work() ? receiver.progress(max_count) : 0) + (has_sent ? 1 : 0), how);
}

inline uint32_t PollList::poll(Poll how) {
    List<Member>& members = visits_.members();
    uint32_t looks = 0;
    for (auto next = members.begin(); next != members.end(); ++looks) {
        Member& member = *next++;
        member.qp->poll(member, how);
    }
    return looks;
}

}  // namespace dapl::shm
