// How an EP's queues are made, kept alive and flushed.
#include "dapl/endpoint/endpoint_queues.h"

#include "dapl/endpoint/shared_receive_queue.h"
#include "dapl/events/legacy_events.h"

namespace dapl {
namespace {

using namespace std::chrono_literals;

/// How long a device gets to report its own flushes. It normally takes microseconds.
constexpr auto flush_timeout = 50ms;
/// A device that is lost, or whose CQ has overrun, reports none. The next EPs to end are likely to share
/// that fate, so none of them waits for this long.
constexpr auto flush_wait_pause = 1s;
/// A stopped iWARP QP takes no marker. Suppressed requests that it has not flushed after this long had succeeded.
constexpr auto unmarked_flush_timeout = 1ms;

Wakes wakes_of(DAT_COMPLETION_FLAGS flags, bool can_be_solicited) {
    if ((flags & (DAT_COMPLETION_SOLICITED_WAIT_FLAG | DAT_COMPLETION_UNSIGNALLED_FLAG)) == 0 || !filters_wakeups())
        return Wakes::always;
    if (can_be_solicited && (flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0) return Wakes::if_solicited;
    return (flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0 ? Wakes::unless_unsignalled : Wakes::always;
}

Wakes request_wakes(const EndpointSetup& setup) { return wakes_of(setup.attributes.request_completion_flags, false); }

Wakes receive_wakes(const EndpointSetup& setup, const Adapter& adapter) {
    return wakes_of(setup.attributes.recv_completion_flags, adapter.capabilities().solicited_events);
}

}  // namespace

EndpointQueues::EndpointQueues(Endpoint& endpoint) : handle_{endpoint.handle()}, endpoint_{endpoint} {}

void EndpointQueues::Parts::destroy() {
    for (EventDispatcher* events : evds) {
        if (events != nullptr) events->detach(*qp);
    }
    qp.reset();
    *this = {};
}

Status EndpointQueues::make(const EndpointSetup& setup, Parts& parts) {
    if (setup.pz == nullptr) return Status::ok();
    const transport::QpAttr wanted = setup.qp_attr(&endpoint_, endpoint_.adapter().limits());
    DAPL_TRY(endpoint_.hca().device().create_qp(wanted, parts.qp));
    parts.evds = {setup.request_events, setup.receive_events};
    const WorkQueue::Owner owner{.endpoint = endpoint_,
                                 .counters = counters_,
                                 .on_failure = call<&EndpointConnection::mark_broken>(&endpoint_.connection()),
                                 .on_watermark = call<&Watermarks::note_shared_receive>(&endpoint_.watermarks()),
                                 .watermark = endpoint_.watermarks().lowest(),
                                 .is_datagram = wanted.is_datagram,
                                 .log = endpoint_.connection().log()};
    const transport::Qp::WqeSizes sizes = parts.qp->wqe_sizes();
    if (setup.request_events != nullptr) {
        parts.requests = std::make_unique<WorkQueue>(owner, setup.request_events->work(),
                                                     setup.attributes.max_request_dtos, sizes.request);
        parts.requests->set_wakes(request_wakes(setup));
    }
    if (setup.receive_events != nullptr) {
        parts.receives =
            std::make_unique<WorkQueue>(owner, setup.receive_events->work(), wanted.receives.depth, sizes.receive);
        parts.receives->set_wakes(receive_wakes(setup, endpoint_.adapter()));
        if (setup.srq != nullptr) parts.receives->draw_on(setup.srq->records(), parts.qp->number());
    }
    parts.qp->use_rings(parts.requests.get(), parts.receives.get());
    return Status::ok();
}

bool EndpointQueues::can_serve(const EndpointSetup& setup) const {
    const EndpointSetup& before = endpoint_.setup();
    if (before.pz == nullptr || setup.pz == nullptr) return false;
    const transport::QpAttr present = before.qp_attr(nullptr, endpoint_.adapter().limits());
    transport::QpAttr wanted = setup.qp_attr(nullptr, endpoint_.adapter().limits());
    // More segments for RDMA are only a wish, and not worth the posted receives.
    if (posted_receives() > 0) wanted.requests.segments = present.requests.segments;
    return wanted == present && setup.attributes.max_request_dtos == before.attributes.max_request_dtos;
}

void EndpointQueues::set_wakes() {
    if (parts_.requests) parts_.requests->set_wakes(request_wakes(endpoint_.setup()));
    if (parts_.receives) parts_.receives->set_wakes(receive_wakes(endpoint_.setup(), endpoint_.adapter()));
}

void EndpointQueues::collect() const {
    if (parts_.requests) endpoint_.setup().request_events->collect();
    if (parts_.receives) endpoint_.setup().receive_events->collect();
}

void EndpointQueues::on_tick(Clock::time_point now) {
    for (WorkQueue* queue : {parts_.requests.get(), parts_.receives.get()}) {
        if (queue != nullptr) queue->sample(now);
    }
    if (parts_.requests) keep_alive(now);
}

void EndpointQueues::keep_alive(Clock::time_point now) {
    WorkQueue& queue = *parts_.requests;
    if (queue.is_probing()) endpoint_.setup().request_events->collect_what_fits();  // The consumer is not polling.
    const std::chrono::seconds keepalive = endpoint_.adapter().capabilities().keepalive;
    if (keepalive == 0s || endpoint_.state() != DAT_EP_STATE_CONNECTED || !queue.is_due_for_probe(now, keepalive))
        return;
    const std::scoped_lock held{endpoint_.lock()};
    queue.probe(*parts_.qp, now);
}

void EndpointQueues::post_marker() {
    WorkQueue* requests = parts_.requests.get();
    if (requests == nullptr || endpoint_.is_datagram() || requests->ends_signalled() || requests->room() == 0) return;
    if (parts_.qp->signals_every_request()) return;
    assert(route_ == Route::held);
    requests->back() = {handle_, 0, 0, transport::Operation::write, Wqe::hidden | Wqe::marker};
    std::ignore = requests->add([&](transport::WorkId id) { return parts_.qp->post_marker(id); });
}

bool EndpointQueues::has_no_requests() const {
    const std::scoped_lock held{endpoint_.lock()};
    return posted_requests() == 0 && held_requests_.empty();
}

bool EndpointQueues::awaits_request_completion() const {
    const WorkQueue& requests = *parts_.requests;
    return requests.awaits(parts_.qp->signals_every_request() ? requests.next() : requests.last_signalled());
}

void EndpointQueues::await_flushes() {
    std::unique_lock held{endpoint_.lock()};
    const uint32_t last_receive = parts_.receives ? parts_.receives->last_signalled() : 0;
    held.unlock();
    const auto is_awaited = [&](Clock::duration waited) {
        // In this order, since the last receive's completion comes before the event that says it was the last.
        const bool holds_shared_receive = parts_.qp->may_hold_shared_receive();
        collect();
        const std::scoped_lock posts_wait{endpoint_.lock()};
        post_marker();  // A full queue has room for it after its first completion.
        const bool holds_request =
            posted_requests() > 0 && (awaits_request_completion() || waited < unmarked_flush_timeout);
        const bool holds_receive = parts_.receives && parts_.receives->awaits(last_receive);
        return holds_shared_receive || (parts_.qp->reports_flushes() && (holds_request || holds_receive));
    };
    Clock::time_point& skip_until = endpoint_.hca().skip_flush_wait_until();
    const auto start = Clock::now();
    for (auto now = start; is_awaited(now - start) && now >= skip_until; now = Clock::now()) {
        if (now - start >= flush_timeout) skip_until = now + flush_wait_pause;
        std::this_thread::yield();
    }
}

void EndpointQueues::flush() {
    // Suppressed requests that no marker could follow, and that the device has not flushed, have succeeded.
    if (WorkQueue* requests = parts_.requests.get()) {
        if (!parts_.qp->reports_flushes() || awaits_request_completion())
            endpoint_.setup().request_events->flush(*requests);
    }
    if (parts_.receives) endpoint_.setup().receive_events->flush(*parts_.receives);
    release_held_requests();
}

}  // namespace dapl
