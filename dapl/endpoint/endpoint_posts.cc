// What becomes of the posts that do not go straight to the QP.
#include "dapl/endpoint/endpoint_posts.h"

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

void Endpoint::route_posts() {
    // On the reference these two states pass in a moment, and its extensions do not look at the state at all. So
    // programs post in them: straight after an accept, or in answer to a write that came before the peer's RTU.
    const bool holds = state_ == DAT_EP_STATE_COMPLETION_PENDING || state_ == DAT_EP_STATE_DISCONNECT_PENDING;
    route_ = state_ == DAT_EP_STATE_DISCONNECTED ? Route::flushed : Route::to_qp;
    if (holds) route_ = Route::held;

    operations_ = queues_.receives && setup_.srq == nullptr ? bit(Operation::receive) : 0;
    if (!queues_.qp) return;
    const transport::Capabilities& device = adapter().capabilities();
    receive_limits_ = {.segments = queues_.qp->max_recv_sge()};
    request_limits_ = {queues_.qp->max_send_sge(), is_datagram() ? device.mtu : device.limits.max_message_size};
    if (queues_.receives)
        direct_receives_ = route_ != Route::flushed ? std::min(queues_.receives->depth(), lowest_watermark_.load()) : 0;
    if (!queues_.requests) return;
    direct_requests_ = route_ == Route::to_qp && !is_binding_ ? std::max(queues_.requests->depth(), 1U) - 1 : 0;
    if (is_datagram()) {
        operations_ |= bit(Operation::send_datagram);  // To any peer that the PZ has an address handle for.
    } else if (state_ == DAT_EP_STATE_CONNECTED || route_ != Route::to_qp) {
        operations_ |= ~(bit(Operation::receive) | bit(Operation::send_datagram) | unsupported_on(device) |
                         (holds ? bit(Operation::bind) : 0));
    }
}

Status Endpoint::refuse(Operation operation) const {
    if (operation == Operation::receive) {
        if (setup_.srq != nullptr) return invalid_state(DAT_INVALID_STATE_SRQ_IN_USE);
        return invalid_state(queues_.qp ? DAT_INVALID_STATE_EP_EVD_RECV : DAT_INVALID_STATE_EP_PZ);
    }
    if ((unsupported_on(adapter().capabilities()) & bit(operation)) != 0) {
        return fail(not_supported, "%s has no %s", adapter().name(),
                    (bit(operation) & atomics) != 0 ? "atomics" : "immediate data");
    }
    if (is_datagram() != (operation == Operation::send_datagram)) return invalid_handle(DAT_INVALID_HANDLE_EP);
    const bool suits_state = is_datagram() || state_ == DAT_EP_STATE_CONNECTED || route_ == Route::flushed ||
                             (route_ == Route::held && operation != Operation::bind);
    return suits_state ? invalid_state(DAT_INVALID_STATE_EP_EVD_REQUEST) : wrong_state();
}

/// Succeeds if there is room, once the work that has completed unseen is out of the way. `more` is how many more
/// the consumer has outstanding than the queue holds.
Status Endpoint::make_room(EventDispatcher& events, const WorkQueue& queue, int64_t more) {
    if (queue.room() <= more) events.collect();
    return queue.room() > more ? Status::ok() : out_of(DAT_RESOURCE_MEMORY);
}

Status Endpoint::make_room_for_request() {
    const WorkQueue& queue = *queues_.requests;
    const auto held = route_ == Route::held ? std::ssize(held_requests_) : 0;
    return make_room(*setup_.request_events, queue, held + (is_binding_ ? 1 : 0) - (queue.ends_with_marker() ? 1 : 0));
}

Status Endpoint::divert(Request&& request, DAT_HANDLE subject, Cookie cookie) {
    WorkQueue& queue = *queues_.requests;
    if (route_ == Route::flushed) {
        setup_.request_events->flush(queue, {{subject, cookie, request.length, request.operation, request.flags}});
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

Status Endpoint::divert_receive(transport::Segments segments, uint32_t length, Cookie cookie, uint8_t flags) {
    WorkQueue& queue = *queues_.receives;
    if (route_ == Route::flushed) {
        setup_.receive_events->flush(queue, {{handle(), cookie, 0, Operation::receive, flags}});
        return Status::ok();
    }
    DAPL_TRY(make_room(*setup_.receive_events, queue));
    DAPL_TRY(issue_receive<transport::Qp>({segments, length}, cookie, flags));
    if (queue.size() > lowest_watermark_) collect();
    note_buffers(queue.size());
    return Status::ok();
}

void Endpoint::release_held_requests() {
    for (; !held_requests_.empty(); held_requests_.pop_front()) {
        HeldRequest& held = held_requests_.front();
        held.request.segments = held.segments;
        const auto post_it = [&] { return divert(Request{held.request}, handle(), held.cookie).code(); };
        if (dat::without_exceptions(post_it) != DAT_SUCCESS) {
            // Its post has returned, so the consumer can learn of the refusal only by a flush.
            route_ = Route::held;
            direct_requests_ = 0;
            return break_connection();
        }
    }
}

Status Endpoint::post_bind(transport::Binding binding, DAT_RMR_HANDLE rmr, uint32_t number, Cookie cookie,
                           DAT_COMPLETION_FLAGS flags) {
    std::unique_ptr<transport::Mw> spare;  // It is freed after the lock.
    const std::scoped_lock held{lock()};
    if (!accepts(Operation::bind)) return refuse(Operation::bind);
    if (route_ == Route::held) return wrong_state();
    if (route_ == Route::to_qp) {
        // The preparation may revoke the window's earlier key, so the post must then find room.
        DAPL_TRY(make_room_for_request());
        const auto set_binding = [this](bool is_binding) {
            is_binding_ = is_binding;
            route_posts();
        };
        set_binding(true);
        const AtExit prepared{[&] { set_binding(false); }};
        const auto posts_go_on = let_go_of(lock());
        DAPL_TRY(queues_.qp->prepare_bind(binding, spare));
    }
    binding.spare = spare.get();
    const uint8_t fenced = (flags & (Wqe::suppressed | Wqe::unsignalled)) | Wqe::fenced;
    return divert({.operation = Operation::bind, .flags = fenced, .length = number, .binding = &binding}, rmr, cookie);
}

void Endpoint::post_marker() {
    WorkQueue* requests = queues_.requests.get();
    if (requests == nullptr || is_datagram() || requests->ends_signalled() || requests->room() == 0) return;
    if (queues_.qp->signals_every_request()) return;
    assert(route_ == Route::held);
    requests->back() = {handle(), 0, 0, Operation::write, Wqe::hidden | Wqe::marker};
    std::ignore = requests->add([&](transport::WorkId id) { return queues_.qp->post_marker(id); });
}

bool Endpoint::has_no_requests() const {
    const std::scoped_lock held{lock()};
    return posted_requests() == 0 && held_requests_.empty();
}

bool Endpoint::awaits_request_completion() const {
    const WorkQueue& requests = *queues_.requests;
    return requests.awaits(queues_.qp->signals_every_request() ? requests.next() : requests.last_signalled());
}

void Endpoint::flush_work() {
    // Suppressed requests that no marker could follow, and that the device has not flushed, have succeeded.
    if (WorkQueue* requests = queues_.requests.get()) {
        if (!queues_.qp->reports_flushes() || awaits_request_completion()) setup_.request_events->flush(*requests);
    }
    if (queues_.receives) setup_.receive_events->flush(*queues_.receives);
    release_held_requests();
}

}  // namespace dapl
