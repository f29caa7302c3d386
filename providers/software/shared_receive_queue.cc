#include "providers/software/shared_receive_queue.h"

#include <mutex>

namespace dapl::software {

Srq::Srq(transport::Host& host, const transport::SrqAttr& attr, uint32_t pd)
    : ring_{{attr.depth, attr.segments}},
      pd_{pd},
      attr_{attr},
      host_{host},
      resuming_{host.reactor(), call<&Srq::resume_stalls>(this)},
      reporting_limit_{host.reactor(), call<&Srq::report_limit>(this)} {}

void Srq::take(ReceiveRing& taken, Stall& stall) {
    const std::scoped_lock lock{lock_};
    if (ring_.empty()) {
        if (!stall.is_linked()) stalls_.push_back(stall);
        return;
    }
    stall.unlink();
    taken.push(ring_.at(0).segments()) = ring_.at(0);
    ring_.pop();
    if (ring_.size() >= limit_) return;
    limit_ = 0;
    reporting_limit_.start();
}

void Srq::forget(Stall& stall) {
    const std::scoped_lock lock{lock_};
    stall.unlink();
}

Status Srq::post(transport::WorkId id, transport::Segments segments) {
    const std::scoped_lock lock{lock_};
    ring_.push(segments) = {id};
    if (!stalls_.empty()) resuming_.start();
    return Status::ok();
}

void Srq::resume_stalls() {
    const std::scoped_lock lock{lock_};
    while (!stalls_.empty() && !ring_.empty()) {
        const Callback resume = stalls_.front().resume;
        stalls_.pop_front();
        const auto unlocked = let_go_of(lock_);
        resume();
    }
}

Status Srq::resize(uint32_t depth) {
    if (depth <= ring_.capacity()) return Status::ok();
    ReceiveRing other{{depth, attr_.segments}};
    const std::scoped_lock lock{lock_};
    for (; !ring_.empty(); ring_.pop()) other.push(ring_.at(0).segments()) = ring_.at(0);
    std::swap(ring_, other);
    return Status::ok();
}

Status Srq::set_limit(uint32_t limit) {
    const std::scoped_lock lock{lock_};
    limit_ = limit;
    return Status::ok();
}

}  // namespace dapl::software
