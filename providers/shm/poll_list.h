// The QPs that a poll of one CQ looks at. Only those that were busy lately are in it, so idle ones cost nothing.
// The lock of the CQ's EVD guards it.
#pragma once

#include "providers/software/completion_queue.h"
#include "providers/software/visit_list.h"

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
    void join(Member& member) { visits_.join(member); }

    /// queue_pair.h defines it, so that it is one function with the poll of a QP.
    inline uint32_t poll(software::Poll how);
    void rest();
    static int descriptor() { return -1; }
    void on_sleeper() {}
    void detach(transport::Qp& qp);

private:
    software::VisitList<Member> visits_;
};

using Cq = software::PolledCq<PollList>;

}  // namespace dapl::shm
