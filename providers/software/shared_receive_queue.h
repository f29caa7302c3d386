// An SRQ. It owns its receives, and its own lock guards those that no message has taken yet.
#pragma once

#include <deque>

#include "dapl/support/biased_lock.h"
#include "dapl/transport/device.h"
#include "providers/software/work_queue.h"

namespace dapl::software {

class Srq final : public transport::Srq, public CacheAligned {
public:
    /// A QP that has a message waiting. `resume` comes once, under the adapter's lock, when there is a receive.
    struct Stall : ListHook<> {
        explicit Stall(Callback resume) : resume{resume} {}
        Callback resume;
    };

    Srq(transport::Host& host, const transport::SrqAttr& attr, uint32_t pd);
    Status open() { return resize(attr_.depth); }

    [[nodiscard]] uint32_t pd() const { return pd_; }
    /// Gives its oldest receive, or else null, and notes the stall.
    SharedReceive* take(Stall& stall);
    void forget(Stall& stall);

    Status post(transport::WorkId id, transport::Segments segments) override;
    Status resize(uint32_t depth) override;
    Status set_limit(uint32_t limit) override;

private:
    void resume_stalls();
    void report_limit() { host_.fault(transport::Fault::srq_limit, attr_.owner); }

    BiasedLock lock_{BiasedLock::srq_rank};
    std::deque<SharedReceive> receives_;  ///< By the lower half of their ids.
    std::vector<Lines<transport::Segment>> segments_;
    List<SharedReceive> posted_;
    uint32_t posted_count_{};
    List<Stall> stalls_;
    uint32_t limit_{};
    uint32_t pd_;
    transport::SrqAttr attr_;
    transport::Host& host_;
    Deferred resuming_;
    Deferred reporting_limit_;
};

}  // namespace dapl::software
