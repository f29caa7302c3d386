#include "providers/software/shared_receive_queue.h"

namespace dapl::software {

Srq::Srq(transport::Host& host, const transport::SrqAttr& attr, uint32_t pd)
    : pd_{pd},
      attr_{attr},
      host_{host},
      resuming_{host.reactor(), call<&Srq::resume_stalls>(this)},
      reporting_limit_{host.reactor(), call<&Srq::report_limit>(this)} {}

SharedReceive* Srq::take(Stall& stall) {
    const std::scoped_lock lock{lock_};
    if (posted_.empty()) {
        if (!stall.is_linked()) stalls_.push_back(stall);
        return nullptr;
    }
    stall.unlink();
    SharedReceive& receive = posted_.front();
    posted_.pop_front();
    if (--posted_count_ < limit_) {
        limit_ = 0;
        reporting_limit_.start();
    }
    return &receive;
}

void Srq::forget(Stall& stall) {
    const std::scoped_lock lock{lock_};
    stall.unlink();
}

Status Srq::post(transport::WorkId id, transport::Segments segments) {
    const std::scoped_lock lock{lock_};
    SharedReceive& receive = receives_[static_cast<uint32_t>(id)];
    receive.id = id;
    receive.keep_segments(segments, receive.room);
    receive.length = 0;
    for (const transport::Segment& each : segments) receive.length += each.segment_length;
    posted_.push_back(receive);
    ++posted_count_;
    if (!stalls_.empty()) resuming_.start();
    return Status::ok();
}

void Srq::resume_stalls() {
    const std::scoped_lock lock{lock_};
    while (!stalls_.empty() && !posted_.empty()) {
        const Callback resume = stalls_.front().resume;
        stalls_.pop_front();
        const auto unlocked = let_go_of(lock_);
        resume();
    }
}

Status Srq::resize(uint32_t depth) {
    if (depth <= receives_.size()) return Status::ok();
    auto* room =
        segments_.emplace_back(make_lines<transport::Segment>((depth - receives_.size()) * attr_.segments)).get();
    const std::scoped_lock lock{lock_};
    for (; receives_.size() < depth; room += attr_.segments) receives_.emplace_back().room = room;
    return Status::ok();
}

Status Srq::set_limit(uint32_t limit) {
    const std::scoped_lock lock{lock_};
    limit_ = limit;
    return Status::ok();
}

}  // namespace dapl::software
