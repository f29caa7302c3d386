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

Qp::Qp(transport::Host& host, const transport::QpAttr& attr)
    : attr_{rounded_up(attr)},
      receiving_{members_[attr.recv_cq == attr.send_cq ? 0 : 1]},
      srq_{static_cast<Srq*>(attr.srq)},
      pd_{static_cast<Pd&>(*attr.pd)},
      receive_pd_{srq_ != nullptr ? srq_->pd() : pd_.number()},
      stall_{call<&Qp::on_shared_receive>(this)},
      host_{host},
      reporting_{host.reactor(), call<&Qp::report_fault>(this)} {
    for (Cq::Member& each : members_) each.qp = this;
    members_[0].cq = static_cast<Cq*>(attr.send_cq);
    receiving_.cq = static_cast<Cq*>(attr.recv_cq);
}

Qp::~Qp() {
    if (srq_ != nullptr) srq_->forget(stall_);
}

void Qp::set_number(uint32_t number) {
    describe(number, attr_.requests.segments, attr_.receives.segments);
    receiving_.qp_num = number;
}

transport::Qp::WqeSizes Qp::wqe_sizes() const {
    constexpr size_t segment = sizeof(transport::Segment);
    const size_t request = sizeof(Send) + std::max(attr_.requests.segments * segment, segment + inline_limit);
    return {.request = round_up_to_lines(request), .receive = sizeof(Receive) + attr_.receives.segments * segment};
}

void Qp::use_rings(const transport::WorkRing* requests, const transport::WorkRing* receives) {
    members_[0].requests.open(requests);
    receiving_.receives.open(receives);
}

/// A bind takes effect at once, and only its completion waits its turn.
Status Qp::prepare_bind(const transport::Binding& binding, std::unique_ptr<transport::Mw>& /*spare*/) {
    bind_mw(binding, scope());
    return Status::ok();
}

void Qp::complete_request(DAT_DTO_COMPLETION_STATUS status) {
    requests().at<Work>(0).status = status;
    complete_requests(1, true);
}

Status Qp::flush_new_request() {
    requests().push<Send>();
    complete_request(DAT_DTO_ERR_FLUSHED);
    return Status::ok();
}

void Qp::ask_for_visits() {
    for (Cq::Member& each : members_) {
        if (each.cq != nullptr) each.cq->ask_for_visits(each);
    }
}

void Qp::on_new_receive() {
    is_stalled_ = false;
    if (!is_stopped_) return resume();
    // It takes no more from an SRQ.
    while ((srq_ != nullptr ? next_receive_ : next_receive()) != nullptr) complete_receive(DAT_DTO_ERR_FLUSHED);
}

void Qp::on_shared_receive() {
    const std::scoped_lock held{*this};
    on_new_receive();
}

void Qp::stop() {
    const std::scoped_lock held{*this};
    if (std::exchange(is_stopped_, true)) return;
    stop_link();
    on_new_receive();
}

transport::Qp::Rnr Qp::rnr() {
    const std::scoped_lock held{*this};
    if (is_stopped_ || attr_.is_datagram) return {};
    return {.is_known = true, .peer_lacks_receive = peer_lacks_receive(), .lacks_receive = is_stalled_};
}

void Qp::raise(transport::Fault fault) {
    if (fault_ == transport::Fault::work_failed) fault_ = fault;
    reporting_.start();
}

void Qp::report_fault() { host_.fault(fault_, attr_.owner); }

}  // namespace dapl::software
