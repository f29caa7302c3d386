// The QPs that a poll of one CQ looks at. Only those that were busy lately are in it, so idle ones cost nothing.
// The lock of the CQ's EVD guards it.
#pragma once

#include "providers/software/completion_queue.h"

namespace dapl::shm {

class RcQp;

class PollList {
public:
    static constexpr uint32_t looks_before_yield = 256;

    /// A QP's place in the list of one of its CQs.
    struct Member : ListHook<> {
        RcQp* qp{};
        PollList* list{};
        bool is_listed{};     ///< The QP's lock guards this.
        bool had_messages{};  ///< At the last poll.
    };

    /// It needs only the QP's lock.
    void join(Member& member);

    /// queue_pair.h defines it, so that it is one function with the poll of a QP.
    inline uint32_t poll(software::Poll how);
    void rest();
    void detach(transport::Qp& qp);

private:
    void admit_newcomers();

    List<Member> members_;
    std::atomic<bool> has_newcomers_{};
    Lock newcomers_lock_;
    List<Member> newcomers_;
};

/// An adapter's QPs that are in polled mode, whichever CQ's polls have taken them over. Its own lock guards it.
class PolledQps {
public:
    struct Member : ListHook<> {
        RcQp* qp{};
        const void* poller{};
    };

    void add(Member& member);
    void remove(Member& member);
    /// It needs the adapter's lock.
    void end_polling_by_this_thread();

private:
    Lock lock_;
    List<Member> members_;
};

using Cq = software::PolledCq<PollList>;

}  // namespace dapl::shm
