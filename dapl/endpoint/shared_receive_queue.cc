#include "dapl/endpoint/shared_receive_queue.h"

namespace dapl {

Status SharedReceiveQueue::open(const DAT_SRQ_ATTR& attributes) {
    const DAT_IA_ATTR& limits = adapter().limits();
    if (limits.max_srqs == 0) return fail(not_supported, "%s has no shared receive queues", adapter().name());
    const uint32_t max_segments = adapter().capabilities().max_srq_sge;
    if (attributes.max_recv_dtos <= 0 || attributes.max_recv_dtos > limits.max_recv_per_srq ||
        static_cast<uint32_t>(attributes.max_recv_iov) > max_segments) {
        return fail(invalid_argument(3), "an SRQ on %s holds 1 to %d receives of up to %u segments", adapter().name(),
                    limits.max_recv_per_srq, max_segments);
    }

    // The watermark is not armed here, where the queue is empty and would be below it at once.
    // Nor is it checked: the reference never reads it.
    attributes_ = attributes;
    limits_.segments = attributes_.max_recv_iov = std::max(attributes.max_recv_iov, 1);
    records_.grow(usable_depth_ = attributes.max_recv_dtos);
    return pz_->pd().create_srq({static_cast<Object*>(this), usable_depth_, static_cast<uint32_t>(limits_.segments)},
                                queue_);
}

DAT_COUNT SharedReceiveQueue::collect() {
    for (Endpoint& endpoint : endpoints_) endpoint.queues().collect();
    const std::scoped_lock held{lock()};
    return posted();
}

Status SharedReceiveQueue::resize(DAT_COUNT depth) {
    if (depth <= 0 || depth > adapter().limits().max_recv_per_srq) return invalid_argument(2);
    collect();
    const std::scoped_lock held{lock()};
    const bool has_watermark = attributes_.low_watermark <= attributes_.max_recv_dtos;
    if (depth < posted() || (has_watermark && depth < attributes_.low_watermark))
        return invalid_state(DAT_INVALID_STATE_SRQ_IN_USE);
    if (depth > attributes_.max_recv_dtos) {
        const auto posts_go_on = let_go_of(lock());
        DAPL_TRY(queue_->resize(depth));
    }
    records_.grow(depth);
    attributes_.max_recv_dtos = depth;
    if (state_ != DAT_SRQ_STATE_ERROR) usable_depth_ = depth;
    return Status::ok();
}

Status SharedReceiveQueue::set_low_watermark(DAT_COUNT low_watermark) {
    if (low_watermark < 0 || low_watermark > attributes_.max_recv_dtos) return invalid_argument(2);
    const bool is_below = collect() < low_watermark;
    DAPL_TRY(queue_->set_limit(is_below ? 0 : low_watermark));
    attributes_.low_watermark = low_watermark;
    if (is_below) on_fault(transport::Fault::srq_limit, this);
    return Status::ok();
}

void SharedReceiveQueue::on_fault(transport::Fault fault, Object* /*subject*/) {
    // DAT has no event number of its own for a watermark: the reason tells it apart.
    if (fault == transport::Fault::srq_limit)
        return adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_SRQ_LOW_WATERMARK_EVENT);
    {
        const std::scoped_lock held{lock()};
        state_ = DAT_SRQ_STATE_ERROR;
        usable_depth_ = 0;
    }
    adapter().count(DCNT_IA_ASYNC_ERROR);
    adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_SRQ_OTHER_ERROR);
}

void SharedReceiveQueue::report(Report& report) {
    std::unique_lock held{lock()};
    const DAT_COUNT outstanding = posted();
    held.unlock();
    begin_record(report, "srqs")
        .number("pz", pz_->id())
        .number("eps", users(DAT_HANDLE_TYPE_EP))
        .number("receives_outstanding", outstanding)
        .number("depth", attributes_.max_recv_dtos)
        .flag("failed", state_ == DAT_SRQ_STATE_ERROR);
}

DAT_SRQ_PARAM SharedReceiveQueue::describe() {
    const DAT_COUNT count = collect();
    return {.ia_handle = adapter().public_handle(),
            .srq_state = state_,
            .pz_handle = pz_->handle(),
            .max_recv_dtos = attributes_.max_recv_dtos,
            .max_recv_iov = attributes_.max_recv_iov,
            .low_watermark = attributes_.low_watermark,
            .available_dto_count = count,
            .outstanding_dto_count = count};
}

}  // namespace dapl
