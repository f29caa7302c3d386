// A CQ. It holds no completions: those stay in the WQEs. It has only two lists of its QPs: those whose work has
// completed, and those that a poll is to visit. Its own lock guards the way into each. The rest belongs to whoever
// polls, under the EVD's lock.
#pragma once

#include <thread>

#include "dapl/transport/device.h"
#include "providers/software/progress.h"
#include "providers/software/work_queue.h"

namespace dapl::software {

class Qp;

class Cq : public transport::Cq, public CacheAligned {
    struct Completed;

public:
    /// A QP's place with one of its CQs, and those of its queues that complete there.
    struct Member : ListHook<>, ListHook<Completed> {
        Qp* qp{};
        Cq* cq{};
        WorkQueue requests;
        WorkQueue receives;
        List<SharedReceive> shared_receives;  ///< That have completed.
        uint32_t qp_num{};
        // The QP's lock guards these.
        bool is_visited{};
        bool has_news{};  ///< Work has completed, and the CQ has yet to hear of it.
        bool notifies{};  ///< Not all of that was suppressed.
    };

    explicit Cq(Callback on_notify) : on_notify_{on_notify} {}

    /// Programs were debugged on Mellanox's cards, so the length is rounded up as those do it.
    Status open(uint32_t length) { return resize(std::bit_ceil(length + 1) - 1); }
    [[nodiscard]] uint32_t length() const final { return length_; }
    Status resize(uint32_t length) final {
        length_ = length;
        return Status::ok();
    }
    size_t poll(std::span<transport::Completion> completions) override { return poll_completed(completions); }
    size_t poll_completed(std::span<transport::Completion> completions) final;
    Status arm(bool solicited_only) override;
    void detach(transport::Qp& qp) override;

    // These are for the holder of the QP's lock.
    /// Tells it of the member's news.
    void announce(Member& member) noexcept;
    void add_shared_receive(Member& member, SharedReceive& receive);
    void ask_for_visits(Member& member);

    // These are for whoever polls, with the QP's lock too.
    /// Takes the member's news for this poll, which spares them the way through the list.
    void take_news(Member& member) {
        if (!member.has_news || reporting_ != nullptr || is_armed_.load(std::memory_order_relaxed)) return;
        member.has_news = member.notifies = false;
        take_up(member);
    }
    static void end_visits(Member& member) {
        member.ListHook<>::unlink();
        member.is_visited = false;
    }

protected:
    List<Member>& members_to_visit() {
        if (has_newcomers_.load(std::memory_order_relaxed)) admit_newcomers();
        return visited_;
    }
    /// A poll that calls `move_links(Poll)` if too little has completed. That returns how many links it has looked at.
    template <class MoveLinks>
    size_t poll_links(std::span<transport::Completion> completions, uint32_t polls_before_yield, MoveLinks move_links);

private:
    void admit_newcomers();
    /// Begins to report what has completed by now. Requests come first, as an ACK comes before the answer on a fabric.
    void take_up(Member& member) {
        member.receives.seen = member.receives.done.load(std::memory_order_acquire);
        member.requests.seen = member.requests.done.load(std::memory_order_acquire);
        reporting_ = &member;
    }
    /// Takes up the one that has had news for longest.
    void take_up_oldest();
    /// Returns false if it has reported all of that.
    bool report(Member& member, transport::Completion& completion);

    BiasedLock lock_{BiasedLock::cq_rank};
    List<Member, Completed> completed_;
    std::atomic<bool> has_completed_{};
    std::atomic<bool> has_newcomers_{};
    std::atomic<bool> is_armed_{};
    List<Member> newcomers_;

    Member* reporting_{};
    List<SharedReceive> shared_receives_;  ///< Of that member.
    List<Member> visited_;
    uint32_t links_polled_{};  ///< Of the last poll.
    uint32_t empty_link_polls_{};
    uint32_t length_{};
    Callback on_notify_;
};

inline bool Cq::report(Member& member, transport::Completion& completion) {
    for (WorkQueue& queue = member.requests; queue.reported != queue.seen;) {
        const uint32_t number = queue.reported++;
        const auto& work = static_cast<const Work&>(queue.ring->at(number));
        // A card says nothing of a suppressed success. To report the last of a run frees their WQEs sooner.
        if (work.status == DAT_DTO_SUCCESS && work.has(Work::suppressed) && queue.reported != queue.seen) continue;
        completion = transport::Completion::of(queue.ring->id_of(number), work.status);
        return true;
    }

    const auto describe = [&](transport::WorkId id, const Receive& receive) {
        completion = transport::Completion::of(id, receive.status);
        completion.arrival = receive.arrival;
        completion.solicited = receive.is_solicited;
        completion.length = receive.received;
        completion.immediate = receive.immediate;
        completion.qp_num = member.qp_num;
        return true;
    };
    if (WorkQueue& queue = member.receives; queue.reported != queue.seen) {
        const uint32_t number = queue.reported++;
        return describe(queue.ring->id_of(number), static_cast<const Receive&>(queue.ring->at(number)));
    }
    if (shared_receives_.empty()) return false;
    const SharedReceive& shared = shared_receives_.front();
    shared_receives_.pop_front();
    return describe(shared.id, shared);
}

inline size_t Cq::poll_completed(std::span<transport::Completion> completions) {
    size_t count = 0;
    while (count < completions.size()) {
        if (reporting_ != nullptr && report(*reporting_, completions[count])) {
            ++count;
            continue;
        }
        reporting_ = nullptr;
        if (!has_completed_.load(std::memory_order_relaxed)) break;
        take_up_oldest();
    }
    return count;
}

template <class MoveLinks>
size_t Cq::poll_links(std::span<transport::Completion> completions, uint32_t polls_before_yield, MoveLinks move_links) {
    size_t count = poll_completed(completions);
    if (count == completions.size()) return count;
    links_polled_ = std::max<uint32_t>(move_links(Poll{.may_wait = completions.size() > 1, .links = links_polled_}), 1);
    count += poll_completed(completions.subspan(count));
    // MPI ranks poll without pause. With more ranks than processors, the peer that one is waiting for may need this
    // very processor.
    empty_link_polls_ = count > 0 ? 0 : empty_link_polls_ + links_polled_;
    if (empty_link_polls_ >= polls_before_yield) [[unlikely]] {
        empty_link_polls_ = 0;
        std::this_thread::yield();
    }
    return count;
}

}  // namespace dapl::software
