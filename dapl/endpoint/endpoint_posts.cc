// What becomes of the posts that do not go straight to the QP.
#include "dapl/endpoint/endpoint.h"

namespace dapl {

using transport::Operation;
using transport::Request;

namespace {

constexpr uint32_t bit(Operation operation) { return 1U << static_cast<unsigned>(operation); }

constexpr uint32_t atomics = bit(Operation::fetch_add) | bit(Operation::compare_swap);

uint32_t unsupported_on(const transport::Capabilities& device) {
    return (device.atomics ? 0 : atomics) | (device.immediate_data ? 0 : bit(Operation::write_immediate));
}

}  // namespace

void EndpointQueues::route_posts() {
    // On the reference these two states pass in a moment, and its extensions do not look at the state at all. So
    // programs post in them: straight after an accept, or in answer to a write that came before the peer's RTU.
    const bool holds =
        endpoint_.state() == DAT_EP_STATE_COMPLETION_PENDING || endpoint_.state() == DAT_EP_STATE_DISCONNECT_PENDING;
    route_ = endpoint_.state() == DAT_EP_STATE_DISCONNECTED ? Route::flushed : Route::to_qp;
    if (holds) route_ = Route::held;

    operations_ = parts_.receives && endpoint_.setup().srq == nullptr ? bit(Operation::receive) : 0;
    if (!parts_.qp) return;
    const transport::Capabilities& device = endpoint_.adapter().capabilities();
    receive_limits_ = {.segments = parts_.qp->max_recv_sge()};
    request_limits_ = {parts_.qp->max_send_sge(),
                       endpoint_.is_datagram() ? device.mtu : device.limits.max_message_size};
    if (parts_.receives)
        direct_receives_ =
            route_ != Route::flushed ? std::min(parts_.receives->depth(), endpoint_.watermarks().lowest().load()) : 0;
    if (!parts_.requests) return;
    direct_requests_ = route_ == Route::to_qp && !is_binding_ ? std::max(parts_.requests->depth(), 1U) - 1 : 0;
    if (endpoint_.is_datagram()) {
        operations_ |= bit(Operation::send_datagram);  // To any peer that the PZ has an address handle for.
    } else if (endpoint_.state() == DAT_EP_STATE_CONNECTED || route_ != Route::to_qp) {
        operations_ |= ~(bit(Operation::receive) | bit(Operation::send_datagram) | unsupported_on(device) |
                         (holds ? bit(Operation::bind) : 0));
    }
}

Status EndpointQueues::refuse(Operation operation) const {
    if (operation == Operation::receive) {
        if (endpoint_.setup().srq != nullptr) return invalid_state(DAT_INVALID_STATE_SRQ_IN_USE);
        return invalid_state(parts_.qp ? DAT_INVALID_STATE_EP_EVD_RECV : DAT_INVALID_STATE_EP_PZ);
    }
    if ((unsupported_on(endpoint_.adapter().capabilities()) & bit(operation)) != 0) {
        return fail(not_supported, "%s has no %s", endpoint_.adapter().name(),
                    (bit(operation) & atomics) != 0 ? "atomics" : "immediate data");
    }
    if (endpoint_.is_datagram() != (operation == Operation::send_datagram))
        return invalid_handle(DAT_INVALID_HANDLE_EP);
    const bool suits_state = endpoint_.is_datagram() || endpoint_.state() == DAT_EP_STATE_CONNECTED ||
                             route_ == Route::flushed || (route_ == Route::held && operation != Operation::bind);
    return suits_state ? invalid_state(DAT_INVALID_STATE_EP_EVD_REQUEST) : endpoint_.wrong_state();
}

/// Succeeds if there is room, once the work that has completed unseen is out of the way. `more` is how many more
/// the consumer has outstanding than the queue holds.
Status EndpointQueues::make_room(EventDispatcher& events, const WorkQueue& queue, int64_t more) {
    if (queue.room() <= more) events.collect();
    return queue.room() > more ? Status::ok() : out_of(DAT_RESOURCE_MEMORY);
}

Status EndpointQueues::make_room_for_request() {
    const WorkQueue& queue = *parts_.requests;
    const auto held = route_ == Route::held ? std::ssize(held_requests_) : 0;
    return make_room(*endpoint_.setup().request_events, queue,
                     held + (is_binding_ ? 1 : 0) - (queue.ends_with_marker() ? 1 : 0));
}

Status EndpointQueues::divert(Request&& request, DAT_HANDLE subject, Cookie cookie) {
    WorkQueue& queue = *parts_.requests;
    if (route_ == Route::flushed) {
        endpoint_.setup().request_events->flush(queue,
                                                {{subject, cookie, request.length, request.operation, request.flags}});
        return Status::ok();
    }
    DAPL_TRY(make_room_for_request());
    if (route_ == Route::held) {
        request.flags |= Wqe::held;
        held_requests_.push_back({request, cookie, {request.segments.begin(), request.segments.end()}});
        return Status::ok();
    }
    // A device frees slots only by a completion, so a queue full of unsignalled requests would never drain.
    if (queue.room() == 1 && (request.flags & Wqe::suppressed) != 0 && !queue.awaits(queue.last_signalled()))
        request.flags ^= Wqe::suppressed | Wqe::hidden;
    return issue<transport::Qp>(request, subject, cookie);
}

Status EndpointQueues::divert_receive(transport::Segments segments, uint32_t length, Cookie cookie, uint8_t flags) {
    WorkQueue& queue = *parts_.receives;
    if (route_ == Route::flushed) {
        endpoint_.setup().receive_events->flush(queue, {{handle_, cookie, 0, Operation::receive, flags}});
        return Status::ok();
    }
    DAPL_TRY(make_room(*endpoint_.setup().receive_events, queue));
    DAPL_TRY(issue_receive<transport::Qp>({segments, length}, cookie, flags));
    if (queue.size() > endpoint_.watermarks().lowest()) collect();
    endpoint_.watermarks().note_receives(queue.size());
    return Status::ok();
}

void EndpointQueues::release_held_requests() {
    for (; !held_requests_.empty(); held_requests_.pop_front()) {
        HeldRequest& held = held_requests_.front();
        held.request.segments = held.segments;
        const auto post_it = [&] { return divert(Request{held.request}, handle_, held.cookie).code(); };
        if (dat::without_exceptions(post_it) != DAT_SUCCESS) {
            // Its post has returned, so the consumer can learn of the refusal only by a flush.
            route_ = Route::held;
            direct_requests_ = 0;
            return endpoint_.connection().mark_broken();
        }
    }
}

Status EndpointQueues::post_bind(transport::Binding binding, DAT_RMR_HANDLE rmr, uint32_t number, Cookie cookie,
                                 DAT_COMPLETION_FLAGS flags) {
    std::unique_ptr<transport::Mw> spare;  // It is freed after the lock.
    const std::scoped_lock held{endpoint_.lock()};
    if (!accepts(Operation::bind)) return refuse(Operation::bind);
    if (route_ == Route::held) return endpoint_.wrong_state();
    if (route_ == Route::to_qp) {
        // The preparation may revoke the window's earlier key, so the post must then find room.
        DAPL_TRY(make_room_for_request());
        const auto set_binding = [this](bool is_binding) {
            is_binding_ = is_binding;
            route_posts();
        };
        set_binding(true);
        const AtExit prepared{[&] { set_binding(false); }};
        const auto posts_go_on = let_go_of(endpoint_.lock());
        DAPL_TRY(parts_.qp->prepare_bind(binding, spare));
    }
    binding.spare = spare.get();
    const uint8_t fenced = (flags & (Wqe::suppressed | Wqe::unsignalled)) | Wqe::fenced;
    return divert({.operation = Operation::bind, .flags = fenced, .length = number, .binding = &binding}, rmr, cookie);
}

}  // namespace dapl
