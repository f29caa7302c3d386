// A reliable QP, and the CQ that polls such. From its connection's handshake on, the QP owns the link to its peer. Its
// own lock guards it.
//
// In interrupt mode the peer wakes the service thread by writing to the connection's socket.
#pragma once

#include "providers/shm/receiver.h"
#include "providers/shm/sender.h"

namespace dapl::shm {

class RcQp final : public Qp, public Progress::Link {
public:
    RcQp(Local& local, const transport::QpAttr& attr, uint32_t number);

    void lock() override { Qp::lock(); }
    void unlock() override { Qp::unlock(); }

    Status post(const transport::Request& request) noexcept override {
        const std::scoped_lock held{*this};
        if (is_stopped()) [[unlikely]]
            return flush_new_request();
        note_activity();
        channel_->sender.post(request);
        return Status::ok();
    }
    std::optional<uint64_t> progress() override;

    // These are for its connection, and take the lock.
    void attach(const Rendezvous& rendezvous);
    void on_doorbell();
    /// Takes in what a peer that has gone had sent. Returns the state that it left.
    uint32_t on_hang_up();

    // These are for its CQs, and take the lock if they have to.
    void poll(Cq::Member& member, Poll how);
    void on_arm();

private:
    struct Channel : CacheAligned {
        Channel(Qp& qp, KeyTable& keys, const Rendezvous& rendezvous) : link{qp, keys, rendezvous} {}

        shm::Link link;
        Receiver receiver{link};
        Sender sender{link};
    };

    void note_activity() {
        if (progress_.note_activity()) ask_for_visits();
    }
    /// Takes in the peer's records, up to one lap, and its ACKs. Returns how many there were.
    uint32_t read_lane();
    /// Takes in a message that came alone, and leaves the rest to later calls: the ACK that it brings, a look at the
    /// next header, and a store to the line that the peer polls. Those two are cache misses, and a small
    /// ping-pong takes up to a quarter less time without them.
    uint32_t hand_over();

    void stop_link() override;
    void resume() override;
    [[nodiscard]] bool peer_lacks_receive() const override {
        return channel_ && channel_->link.peer.lacks_receive != 0;
    }
    bool make_progress() override;
    void set_polled(bool is_polled) override;
    void on_poller_sleeping() override;
    void on_idle() override { channel_->sender.trim(); }

    std::unique_ptr<Channel> channel_;
    Progress progress_;
    KeyTable& keys_;
};

inline void RcQp::poll(Cq::Member& member, Poll how) {
    auto& [link, receiver, sender] = *channel_;
    bool is_due = progress_.begin_poll();
    if (link.owes_ack.load(std::memory_order_relaxed) && progress_.is_ack_due(how)) is_due = true;
    // A look at the peer's own count takes that cache line away from it.
    const bool looks_at_count = !sender.is_lane_empty() && (progress_.is_ack_overdue(how) || !receiver.is_running());
    const auto acked = [&channel = *channel_, looks_at_count] {
        return looks_at_count ? channel.link.peer.consumed.load(std::memory_order_acquire) : channel.receiver.acked();
    };
    // Without the lock, another thread may have left that header behind. So these are only hints.
    if (!(is_due || receiver.has_work() || sender.has_work(acked())) || !Qp::lock(how)) return;
    const std::scoped_lock held{std::adopt_lock, *this};
    if (progress_.is_idle()) [[unlikely]]
        return Cq::end_visits(member);

    // ACKs come first for a CQ that has no receives, and none is put off twice.
    const bool acks_come_first = looks_at_count || member.receives.ring == nullptr ||
                                 sender.has_work(link.acked.load(std::memory_order_relaxed));
    const uint32_t acks = acks_come_first && sender.progress(acked()) ? 1 : 0;
    const bool hands_over = progress_.polls_again(how) && receiver.has_work() && receiver.is_next_alone();
    progress_.end_poll(acks + (hands_over ? hand_over() : read_lane()));
    member.cq->take_news(member);
}

/// A poll visits only those QPs that were busy lately, so idle ones cost nothing.
class PolledCq final : public Cq {
public:
    using Cq::Cq;

    size_t poll(std::span<transport::Completion> completions) override {
        constexpr uint32_t polls_before_yield = 256;
        return poll_links(completions, polls_before_yield, [this](Poll how) {
            List<Member>& members = members_to_visit();
            uint32_t looks = 0;
            for (auto next = members.begin(); next != members.end(); ++looks) {
                Member& member = *next++;
                static_cast<RcQp*>(member.qp)->poll(member, how);
            }
            return looks;
        });
    }
    Status arm(bool solicited_only) override;
};

}  // namespace dapl::shm
