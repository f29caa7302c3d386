// How an EP checks a post. dapl/entry/data_calls.h skips this for those that are plainly in order.
#include "dapl/transfer/endpoint_posts.h"

namespace dapl {

using transport::Operation;
using transport::Request;

namespace {

/// Whether there is room, once the work that has completed unseen is out of the way.
Status make_room(WorkQueue& queue, size_t held = 0) {
    queue.provide();
    if (!queue.has_room(held)) queue.dispatcher().collect();
    return queue.has_room(held) ? Status::ok() : out_of(DAT_RESOURCE_MEMORY);
}

}  // namespace

/// On the reference these two states pass in a moment, and its extensions do not look at the state at all. So
/// programs post in them: straight after an accept, or in answer to a write that the peer made before its
/// confirmation was seen.
bool Endpoint::holds_requests() const {
    return state_ == DAT_EP_STATE_COMPLETION_PENDING || state_ == DAT_EP_STATE_DISCONNECT_PENDING ||
           !held_requests_.empty();
}

Status Endpoint::check_request() {
    // A datagram can go to any peer that the PZ has an address handle for.
    if (state_ != DAT_EP_STATE_CONNECTED && state_ != DAT_EP_STATE_DISCONNECTED && !holds_requests() && !is_datagram())
        return wrong_state();
    if (!requests_) return invalid_state(DAT_INVALID_STATE_EP_EVD_REQUEST);
    if (state_ == DAT_EP_STATE_DISCONNECTED) {
        collect();
        requests_->clear();
    }
    return make_room(*requests_, held_requests_.size());
}

Status Endpoint::post(const Request& request, Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    if (is_datagram() != (request.operation == Operation::send_datagram)) return invalid_handle(DAT_INVALID_HANDLE_EP);
    DAPL_TRY(check_request());
    const auto post = [&](transport::Segments segments, uint32_t length) {
        if (!holds_requests()) return submit_request<transport::Qp>(request, segments, length, cookie, flags);
        held_requests_.push_back({.request = request,
                                  .segments = {segments.begin(), segments.end()},
                                  .length = length,
                                  .cookie = cookie,
                                  .flags = flags});
        return Status::ok();
    };
    return with_segments(buffers, {qp_->max_send_sge(), max_request_bytes_}, post);
}

void Endpoint::release_held_requests() {
    releasing_.stop();
    for (; !held_requests_.empty(); held_requests_.pop_front()) {
        const HeldRequest& held = held_requests_.front();
        const DAT_RETURN result = dat::without_exceptions([&] {
            return submit_request<transport::Qp>(held.request, held.segments, held.length, held.cookie, held.flags)
                .code();
        });
        // Its post has returned, so the consumer can learn of the refusal only by a flush.
        if (result != DAT_SUCCESS) return break_connection();
    }
}

Status Endpoint::post_receive(Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    if (setup_.srq != nullptr) return invalid_state(DAT_INVALID_STATE_SRQ_IN_USE);
    if (!receives_) return invalid_state(qp_ ? DAT_INVALID_STATE_EP_EVD_RECV : DAT_INVALID_STATE_EP_PZ);
    DAPL_TRY(make_room(*receives_));
    const auto post = [&](transport::Segments segments, uint32_t length) {
        if (state_ == DAT_EP_STATE_DISCONNECTED)
            return WorkQueue::Reservation{*receives_, receives_->record_for(Operation::receive, cookie, 0, flags)}
                .flush();
        return submit_receive<transport::Qp>(segments, length, cookie, flags);
    };
    DAPL_TRY(with_segments(buffers, {qp_->max_recv_sge()}, post));
    if (receives_->size() > std::min(soft_watermark_, hard_watermark_)) {
        collect();
        check_watermarks(receives_->size());
    }
    return Status::ok();
}

Status Endpoint::post_bind(const transport::Binding& binding, DAT_RMR_HANDLE rmr, DAT_RMR_COOKIE cookie,
                           DAT_COMPLETION_FLAGS flags) {
    if (is_datagram()) return invalid_handle(DAT_INVALID_HANDLE_EP);
    if (holds_requests()) return wrong_state();
    DAPL_TRY(check_request());
    Request request{.operation = Operation::bind, .fenced = true, .binding = &binding};
    requests_->name_next_bind(rmr);
    DAPL_TRY(submit<transport::Qp>(request, requests_->record_for(Operation::bind, cookie, 0, flags)));
    requests_->newest().length = binding.window->key();
    return Status::ok();
}

Status Endpoint::post_marker() {
    Request request{.operation = Operation::write};
    return submit<transport::Qp>(request,
                                 {{}, WorkRecord::not_plain, request.operation, WorkRecord::Report::never, true, 0});
}

}  // namespace dapl
