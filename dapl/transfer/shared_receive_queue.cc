#include "dapl/transfer/shared_receive_queue.h"

#include "dapl/endpoint/endpoint.h"

namespace dapl {

SharedReceiveQueue::SharedReceiveQueue(Adapter& adapter, ProtectionZone& zone)
    : Object{adapter, handle_kind},
      WorkSource{zone.hca().work(), nullptr, this},
      zone_{&zone, handle_kind},
      first_sequence_{next_sequence_} {}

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
    attributes_.max_recv_iov = std::max(attributes.max_recv_iov, 1);
    grow(attributes.max_recv_dtos);
    return zone_->zone().create_srq(
        {this, static_cast<uint32_t>(attributes_.max_recv_dtos), static_cast<uint32_t>(attributes_.max_recv_iov)},
        queue_);
}

void SharedReceiveQueue::grow(uint32_t depth) {
    vacant_.reserve(depth);
    records_.reserve(depth);
    while (records_.size() < depth) {
        vacant_.push_back(static_cast<uint32_t>(records_.size()));
        records_.emplace_back();
        ++next_sequence_;
    }
}

void SharedReceiveQueue::collect() {
    for (const auto& [number, endpoint] : endpoints_) endpoint->collect();
}

Status SharedReceiveQueue::post(Buffers buffers, DAT_DTO_COOKIE cookie) {
    if (state_ != DAT_SRQ_STATE_OPERATIONAL) return invalid_state(DAT_INVALID_STATE_SRQ_ERROR);
    return with_segments(buffers, {static_cast<uint32_t>(attributes_.max_recv_iov)},
                         [&](transport::Segments segments, uint32_t) -> Status {
                             if (posted_ >= attributes_.max_recv_dtos) collect();
                             if (posted_ >= attributes_.max_recv_dtos) return out_of(DAT_RESOURCE_MEMORY);

                             // Recorded first: a message that was waiting for this receive completes inside the post.
                             const uint32_t index = vacant_.back();
                             vacant_.pop_back();
                             records_[index] = {cookie, true};
                             ++posted_;
                             const Status status = queue_->post(id_of(first_sequence_ + index), segments);
                             if (!status) take(index);
                             return status;
                         });
}

DAT_DTO_COOKIE SharedReceiveQueue::take(uint32_t index) {
    records_[index].is_posted = false;
    vacant_.push_back(index);
    --posted_;
    return records_[index].cookie;
}

void SharedReceiveQueue::retire(const transport::Completion& completion) {
    const uint32_t index = static_cast<uint32_t>(completion.id) - first_sequence_;
    if (index >= records_.size() || !records_[index].is_posted) return;
    const DAT_DTO_COOKIE cookie = take(index);
    if (const auto found = endpoints_.find(completion.qp_num); found != endpoints_.end()) {
        found->second->on_shared_receive(cookie, completion);
    }
}

Status SharedReceiveQueue::resize(DAT_COUNT depth) {
    if (depth <= 0 || depth > adapter().limits().max_recv_per_srq) return invalid_argument(2);
    collect();
    const bool has_watermark = attributes_.low_watermark <= attributes_.max_recv_dtos;
    if (depth < posted_ || (has_watermark && depth < attributes_.low_watermark))
        return invalid_state(DAT_INVALID_STATE_SRQ_IN_USE);
    grow(depth);
    DAPL_TRY(queue_->resize(depth));
    attributes_.max_recv_dtos = depth;
    return Status::ok();
}

Status SharedReceiveQueue::set_low_watermark(DAT_COUNT low_watermark) {
    if (low_watermark < 0 || low_watermark > attributes_.max_recv_dtos) return invalid_argument(2);
    collect();
    const bool is_below = posted_ < low_watermark;
    DAPL_TRY(queue_->set_limit(is_below ? 0 : low_watermark));
    attributes_.low_watermark = low_watermark;
    if (is_below) on_low_watermark();
    return Status::ok();
}

void SharedReceiveQueue::on_low_watermark() {
    // DAT has no event number of its own for a watermark: the reason tells it apart.
    adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_SRQ_LOW_WATERMARK_EVENT);
}

void SharedReceiveQueue::on_device_error() {
    state_ = DAT_SRQ_STATE_ERROR;
    adapter().count(DCNT_IA_ASYNC_ERROR);
    adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_SRQ_OTHER_ERROR);
    for (const auto& [number, endpoint] : endpoints_) endpoint->break_connection();
}

DAT_SRQ_PARAM SharedReceiveQueue::describe() {
    collect();
    return {adapter().public_handle(), state_,  zone_->handle(), attributes_.max_recv_dtos, attributes_.max_recv_iov,
            attributes_.low_watermark, posted_, posted_};
}

}  // namespace dapl
