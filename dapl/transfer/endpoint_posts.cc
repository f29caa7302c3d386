// How an EP checks a post. dapl/entry/data_calls.h skips this for those that are plainly in order.
#include "dapl/transfer/endpoint_posts.h"

namespace dapl {

using transport::Operation;
using transport::Request;

namespace {

/// Whether there is room, once the work that has completed unseen is out of the way.
Status make_room(WorkQueue& queue) {
    queue.provide();
    if (!queue.has_room()) queue.dispatcher().collect();
    return queue.has_room() ? Status::ok() : out_of(DAT_RESOURCE_MEMORY);
}

}  // namespace

Status Endpoint::check_request() {
    if (state_ != DAT_EP_STATE_CONNECTED && state_ != DAT_EP_STATE_DISCONNECTED) return wrong_state();
    if (!requests_) return invalid_state(DAT_INVALID_STATE_EP_EVD_REQUEST);
    if (state_ == DAT_EP_STATE_DISCONNECTED) {
        collect();
        requests_->clear();
    }
    return make_room(*requests_);
}

Status Endpoint::post(const Request& request, Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    if (is_datagram() != (request.operation == Operation::send_datagram)) return invalid_handle(DAT_INVALID_HANDLE_EP);
    DAPL_TRY(check_request());
    return with_segments(buffers, {queue_pair_->request_segments(), most_request_bytes_},
                         [&](transport::Segments segments, uint32_t length) {
                             return submit_request<transport::QueuePair>(request, segments, length, cookie, flags);
                         });
}

Status Endpoint::post_receive(Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    if (setup_.shared_queue != nullptr) return invalid_state(DAT_INVALID_STATE_SRQ_IN_USE);
    if (!receives_) return invalid_state(queue_pair_ ? DAT_INVALID_STATE_EP_EVD_RECV : DAT_INVALID_STATE_EP_PZ);
    DAPL_TRY(make_room(*receives_));
    const auto post = [&](transport::Segments segments, uint32_t length) {
        if (state_ == DAT_EP_STATE_DISCONNECTED)
            return WorkQueue::Reservation{*receives_, receives_->record_for(Operation::receive, cookie, 0, flags)}
                .flush();
        return submit_receive<transport::QueuePair>(segments, length, cookie, flags);
    };
    DAPL_TRY(with_segments(buffers, {queue_pair_->receive_segments()}, post));
    if (receives_->size() > std::min(soft_watermark_, hard_watermark_)) {
        collect();
        check_watermarks(receives_->size());
    }
    return Status::ok();
}

Status Endpoint::post_bind(const transport::Binding& binding, DAT_RMR_HANDLE rmr, DAT_RMR_COOKIE cookie,
                           DAT_COMPLETION_FLAGS flags) {
    if (is_datagram()) return invalid_handle(DAT_INVALID_HANDLE_EP);
    DAPL_TRY(check_request());
    Request request{.operation = Operation::bind, .fenced = true, .binding = &binding};
    requests_->name_next_bind(rmr);
    DAPL_TRY(submit<transport::QueuePair>(request, requests_->record_for(Operation::bind, cookie, 0, flags)));
    requests_->newest().length = binding.window->key();
    return Status::ok();
}

Status Endpoint::post_marker() {
    Request request{.operation = Operation::write};
    return submit<transport::QueuePair>(
        request, {{}, WorkRecord::not_plain, request.operation, WorkRecord::Report::never, true, 0});
}

}  // namespace dapl
