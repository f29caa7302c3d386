// An SRQ. It owns the receives that no message has taken yet, and its own lock guards it.
#pragma once

#include "dapl/support/biased_lock.h"
#include "dapl/transport/device.h"
#include "providers/software/work_ring.h"

namespace dapl::software {

class Srq final : public transport::Srq, public CacheAligned {
public:
    /// A QP that has a message waiting. `resume` comes once, under the adapter's lock, when there is a receive.
    struct Stall : ListHook<> {
        explicit Stall(Callback resume) : resume{resume} {}
        Callback resume;
    };

    Srq(transport::Host& host, const transport::SrqAttr& attr, uint32_t pd);

    [[nodiscard]] uint32_t pd() const { return pd_; }
    [[nodiscard]] uint32_t max_segments() const { return attr_.segments; }
    /// Moves its oldest receive to `taken`, or else notes the stall.
    void take(ReceiveRing& taken, Stall& stall);
    void forget(Stall& stall);

    Status post(transport::WorkId id, transport::Segments segments) override;
    Status resize(uint32_t depth) override;
    Status set_limit(uint32_t limit) override;

private:
    void resume_stalls();
    void report_limit() { host_.fault(transport::Fault::srq_limit, attr_.owner); }

    BiasedLock lock_{BiasedLock::srq_rank};
    ReceiveRing ring_;
    List<Stall> stalls_;
    uint32_t limit_{};
    uint32_t pd_;
    transport::SrqAttr attr_;
    transport::Host& host_;
    Deferred resuming_;
    Deferred reporting_limit_;
};

}  // namespace dapl::software
