#include "providers/software/queue_pair.h"

namespace dapl::software {
namespace {

/// Cards round the number of segments up, and consumers have come to use a few more than they ask for.
transport::QpAttr rounded_up(transport::QpAttr attr) {
    constexpr uint32_t min_segments = 4;
    for (auto* cap : {&attr.requests, &attr.receives}) cap->segments = std::max(cap->segments, min_segments);
    return attr;
}

}  // namespace

Qp::Qp(transport::Host& host, const transport::QpAttr& attr, BiasedLock& lock)
    : lock_{lock},
      attr_{rounded_up(attr)},
      srq_{static_cast<Srq*>(attr.srq)},
      receives_{srq_ != nullptr ? transport::QueueCap{1, srq_->max_segments()} : attr_.receives},
      pd_{static_cast<Pd*>(attr.pd)->number()},
      receive_pd_{srq_ != nullptr ? srq_->pd() : pd_},
      stall_{call<&Qp::on_shared_receive>(this)},
      host_{host},
      reporting_{host.reactor(), call<&Qp::report_fault>(this)} {}

Qp::~Qp() {
    if (srq_ != nullptr) srq_->forget(stall_);
}

void Qp::on_new_receive() {
    is_stalled_ = false;
    if (!is_stopped_) return resume();
    while (!receives_.empty()) complete_receive(DAT_DTO_ERR_FLUSHED);
}

void Qp::on_shared_receive() {
    const std::scoped_lock lock{lock_};
    on_new_receive();
}

void Qp::stop() {
    const std::scoped_lock lock{lock_};
    if (std::exchange(is_stopped_, true)) return;
    stop_link();
    on_new_receive();
}

transport::Qp::Rnr Qp::rnr() {
    const std::scoped_lock lock{lock_};
    if (is_stopped_ || attr_.is_datagram) return {};
    return {.is_known = true, .peer_lacks_receive = peer_lacks_receive(), .lacks_receive = is_stalled_};
}

void Qp::raise(transport::Fault fault) {
    if (fault_ == transport::Fault::work_failed) fault_ = fault;
    reporting_.start();
}

void Qp::report_fault() { host_.fault(fault_, attr_.owner); }

}  // namespace dapl::software
