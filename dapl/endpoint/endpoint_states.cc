// The EP's state machine. Its table is the whole of it, and only advance() sets the state.
#include <algorithm>

#include "dapl/endpoint/endpoint.h"
#include "dapl/endpoint/shared_receive_queue.h"

namespace dapl {
namespace {

using namespace std::chrono_literals;

/// A graceful disconnect gives up once nothing has moved for this long.
constexpr auto drain_patience = 5s;
/// A card shows nothing until a request completes. It is taken to move at least this much each second.
constexpr uint64_t slowest_card_rate = 512 * 1024;
constexpr auto drain_interval = 1ms;
/// How long a device gets to report its own flushes. It normally takes microseconds.
constexpr auto flush_patience = 50ms;
/// A device that is lost, or whose CQ has overrun, reports none. The next EPs to end are likely to share
/// that fate, so none of them waits for this long.
constexpr auto flush_doubt = 1s;
/// A stopped iWARP QP takes no marker. Suppressed requests that it has not flushed after this long had succeeded.
constexpr auto unmarked_patience = 1ms;

using Input = Endpoint::Input;

struct Transition {
    DAT_EP_STATE from;
    Input input;
    DAT_EP_STATE to;
};

/// No other input is allowed in a state.
constexpr std::array transitions = std::to_array<Transition>({
    {DAT_EP_STATE_UNCONNECTED, Input::connect, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING},
    {DAT_EP_STATE_UNCONNECTED, Input::accept_any, DAT_EP_STATE_COMPLETION_PENDING},
    {DAT_EP_STATE_UNCONNECTED, Input::reserve, DAT_EP_STATE_RESERVED},
    {DAT_EP_STATE_UNCONNECTED, Input::request_new, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING},
    {DAT_EP_STATE_UNCONNECTED, Input::resolve, DAT_EP_STATE_CONNECTED},
    {DAT_EP_STATE_UNCONNECTED, Input::reset, DAT_EP_STATE_UNCONNECTED},
    {DAT_EP_STATE_UNCONNECTED, Input::free, DAT_EP_STATE_UNCONNECTED},

    {DAT_EP_STATE_RESERVED, Input::request_reserved, DAT_EP_STATE_PASSIVE_CONNECTION_PENDING},
    {DAT_EP_STATE_RESERVED, Input::release, DAT_EP_STATE_UNCONNECTED},
    {DAT_EP_STATE_PASSIVE_CONNECTION_PENDING, Input::accept_own, DAT_EP_STATE_COMPLETION_PENDING},
    {DAT_EP_STATE_PASSIVE_CONNECTION_PENDING, Input::release, DAT_EP_STATE_UNCONNECTED},
    {DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING, Input::accept_own, DAT_EP_STATE_COMPLETION_PENDING},
    {DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING, Input::release, DAT_EP_STATE_UNCONNECTED},

    {DAT_EP_STATE_ACTIVE_CONNECTION_PENDING, Input::establish, DAT_EP_STATE_CONNECTED},
    {DAT_EP_STATE_ACTIVE_CONNECTION_PENDING, Input::end, DAT_EP_STATE_DISCONNECTED},
    {DAT_EP_STATE_ACTIVE_CONNECTION_PENDING, Input::free, DAT_EP_STATE_DISCONNECTED},
    {DAT_EP_STATE_COMPLETION_PENDING, Input::establish, DAT_EP_STATE_CONNECTED},
    {DAT_EP_STATE_COMPLETION_PENDING, Input::end, DAT_EP_STATE_DISCONNECTED},
    {DAT_EP_STATE_COMPLETION_PENDING, Input::free, DAT_EP_STATE_DISCONNECTED},

    {DAT_EP_STATE_CONNECTED, Input::resolve, DAT_EP_STATE_CONNECTED},
    {DAT_EP_STATE_CONNECTED, Input::drain, DAT_EP_STATE_DISCONNECT_PENDING},
    {DAT_EP_STATE_CONNECTED, Input::end, DAT_EP_STATE_DISCONNECTED},
    {DAT_EP_STATE_CONNECTED, Input::free, DAT_EP_STATE_DISCONNECTED},
    {DAT_EP_STATE_DISCONNECT_PENDING, Input::end, DAT_EP_STATE_DISCONNECTED},
    {DAT_EP_STATE_DISCONNECT_PENDING, Input::free, DAT_EP_STATE_DISCONNECTED},

    {DAT_EP_STATE_DISCONNECTED, Input::reset, DAT_EP_STATE_UNCONNECTED},
    {DAT_EP_STATE_DISCONNECTED, Input::free, DAT_EP_STATE_DISCONNECTED},
});

/// Null where the input is not allowed.
const Transition* find_transition(DAT_EP_STATE state, Input input) {
    const auto* found = std::ranges::find_if(
        transitions, [&](const Transition& each) { return each.from == state && each.input == input; });
    return found != transitions.end() ? found : nullptr;
}

/// A peer that confirms one connection and then ends another is seen to do so in that order.
/// Consumers count their ESTABLISHED events before they look for any other.
void catch_up(transport::Unconfirmed& connections) {
    for (auto next = connections.begin(); next != connections.end();) (next++)->catch_up();
}

/// Null for a fault whose cause a completion gives.
const char* cause_of(transport::Fault fault) {
    switch (fault) {
        using enum transport::Fault;
        case device_lost: return "the device has failed or been removed";
        case cq_overrun: return "its CQ has overrun (make the EVD longer)";
        case srq_error: return "its SRQ has failed";
        case qp_error: return "its QP has failed (the kernel's log may say why)";
        case qp_access_error: return "the peer used a key, a range or a right that it does not have";
        case qp_bad_request: return "the peer sent a request that makes no sense";
        default: return nullptr;
    }
}

}  // namespace

bool Endpoint::allows(Input input) const { return find_transition(state_, input) != nullptr; }

void Endpoint::advance(Input input) {
    const std::scoped_lock held{lock()};
    advance_locked(input);
}

void Endpoint::advance_locked(Input input) {
    assert(anchor().lock.is_held_here() && allows(input));
    if (const Transition* transition = find_transition(state_, input)) state_ = transition->to;
    route_posts();
}

DAT_RETURN Endpoint::wrong_state() const {
    switch (state_) {
        case DAT_EP_STATE_RESERVED: return invalid_state(DAT_INVALID_STATE_EP_RESERVED);
        case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING: return invalid_state(DAT_INVALID_STATE_EP_PASSCONNPENDING);
        case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING: return invalid_state(DAT_INVALID_STATE_EP_ACTCONNPENDING);
        case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING: return invalid_state(DAT_INVALID_STATE_EP_TENTCONNPENDING);
        case DAT_EP_STATE_COMPLETION_PENDING: return invalid_state(DAT_INVALID_STATE_EP_COMPLPENDING);
        case DAT_EP_STATE_CONNECTED: return invalid_state(DAT_INVALID_STATE_EP_CONNECTED);
        case DAT_EP_STATE_DISCONNECT_PENDING: return invalid_state(DAT_INVALID_STATE_EP_DISCPENDING);
        case DAT_EP_STATE_DISCONNECTED: return invalid_state(DAT_INVALID_STATE_EP_DISCONNECTED);
        default: return invalid_state(DAT_INVALID_STATE_EP_UNCONNECTED);
    }
}

bool Endpoint::is_in_use() const { return !allows(Input::free); }

Status Endpoint::check_ready() const {
    if (setup_.connection_events.handle() == nullptr) return invalid_handle(DAT_INVALID_HANDLE_EVD_CONN);
    return queues_.qp ? Status::ok() : invalid_state(DAT_INVALID_STATE_EP_NOTREADY);
}

transport::Offer Endpoint::offer(transport::ConnectionObserver& observer, transport::Bytes private_data) const {
    // The reference takes a negative count, which then means the most.
    const auto or_most = [](DAT_COUNT count, DAT_COUNT most) {
        return static_cast<uint32_t>(count < 0 ? most : count);
    };
    const DAT_IA_ATTR& limits = adapter().limits();
    return {.qp = *queues_.qp,
            .observer = observer,
            .private_data = private_data,
            .reads_in = or_most(setup_.attributes.max_rdma_read_in, limits.max_rdma_read_per_ep_in),
            .reads_out = or_most(setup_.attributes.max_rdma_read_out, limits.max_rdma_read_per_ep_out)};
}

Status Endpoint::connect(const Address& address, uint64_t qualifier, DAT_TIMEOUT timeout,
                         transport::Bytes private_data) {
    // A datagram EP has any number of peers, and each exchange with one has its own state.
    if (!allows(is_datagram() ? Input::resolve : Input::connect)) return wrong_state();
    DAPL_TRY(check_ready());

    if (is_datagram()) {
        DAPL_TRY(datagram_peers_.start(
            setup_.connection_events, true, timeout, [&](auto& observer, auto& log, auto& connection) {
                return start_connect(address, qualifier, offer(observer, private_data), log, connection);
            }));
    } else {
        DAPL_TRY(start_connect(address, qualifier, offer(*this, private_data), log_, connection_));
        advance(Input::connect);
        if (timeout != DAT_TIMEOUT_INFINITE) timer_.start(std::chrono::microseconds{timeout});
    }
    is_active_side_ = true;
    remote_address_ = address;
    remote_qualifier_ = qualifier;
    ++counters_[DCNT_EP_CONNECT];
    adapter().count(is_datagram() ? DCNT_IA_CM_AH_REQ_TX : DCNT_IA_CM_REQ_TX);
    return Status::ok();
}

Status Endpoint::start_connect(const Address& address, uint64_t qualifier, const transport::Offer& offer,
                               ConnectionLog& log, std::unique_ptr<transport::Connection>& connection) {
    log.begin(ConnectionLog::Phase::pending, hca().name_server(address, qualifier));
    Explanation explanation;
    const Status status = explanation.take_from(
        [&] { return hca().device().connections().connect(address, qualifier, offer, connection); });
    if (status) {
        log.learn(connection->peer());
    } else {
        log.fail(explanation ? explanation.text() : "the adapter cannot use that address or qualifier");
    }
    return status;
}

Status Endpoint::connect_like(const Endpoint& other, DAT_TIMEOUT timeout, transport::Bytes private_data) {
    if (other.state_ != DAT_EP_STATE_CONNECTED) return other.wrong_state();
    if (!other.is_active_side_) return invalid_argument(2);
    return connect(other.remote_address_, other.remote_qualifier_, timeout, private_data);
}

Status Endpoint::accept(std::unique_ptr<transport::Connection>& request, uint64_t qualifier,
                        transport::Bytes private_data, bool is_own) {
    const Input input = is_own ? Input::accept_own : Input::accept_any;
    if (!allows(is_datagram() && !is_own ? Input::resolve : input)) return wrong_state();
    if (!check_ready() || request->peer().is_datagram != is_datagram()) return invalid_handle(DAT_INVALID_HANDLE_EP);

    const transport::PeerName peer = hca().name_client(request->peer(), qualifier);
    if (is_datagram()) {
        DAPL_TRY(datagram_peers_.start(setup_.connection_events, false, DAT_TIMEOUT_INFINITE,
                                       [&](auto& observer, auto& log, auto& connection) {
                                           log.begin(ConnectionLog::Phase::pending, peer);
                                           DAPL_TRY(request->accept(offer(observer, private_data)));
                                           connection = std::move(request);
                                           return Status::ok();
                                       }));
        if (is_own) advance(Input::release);
    } else {
        log_.begin(ConnectionLog::Phase::pending, peer);
        DAPL_TRY(request->accept(offer(*this, private_data)));
        advance(input);
        is_active_side_ = false;
        connection_ = std::move(request);
        hca().unconfirmed().push_back(*connection_);
        remote_address_ = connection_->peer().address;
        remote_qualifier_ = connection_->peer().port;
    }
    adapter().count(DCNT_IA_CM_REP_TX);
    return Status::ok();
}

void Endpoint::on_established() {
    if (!allows(Input::establish) || cause_) return;
    timer_.stop();
    log_.establish(connection_->peer());
    connection_->leave_unconfirmed();
    adapter().count(is_active_side_ ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST);
    const std::scoped_lock held{lock()};
    advance_locked(Input::establish);
    post_connection_event(DAT_CONNECTION_EVENT_ESTABLISHED, is_active_side_);
    release_held_requests();
    note_buffers(posted_receives());
}

void Endpoint::on_ended(transport::Ending ending) {
    if (ending == transport::Ending::disconnected) adapter().count(DCNT_IA_CM_DREQ_RX);
    if (ending == transport::Ending::rejected) adapter().count(DCNT_IA_CM_USER_REJ_RX);
    if (ending == transport::Ending::refused) adapter().count(DCNT_IA_CM_ERR_REFUSED);
    was_left_by_peer_ = state_ == DAT_EP_STATE_CONNECTED;
    end_soon(static_cast<Cause>(ending));
}

void Endpoint::break_connection() {
    is_broken_ = true;
    ending_.start();
}

void Endpoint::on_fault(transport::Fault fault, Object* subject) {
    using enum transport::Fault;
    const bool is_qp_error = fault == qp_error || fault == qp_access_error || fault == qp_bad_request;
    if (is_qp_error) {
        adapter().count(DCNT_IA_ASYNC_QP_ERROR);
        // A device may also report the failure in a completion, which names the operation and so is logged first.
        collect();
        log_.fail(cause_of(fault));
        if (state_ == DAT_EP_STATE_DISCONNECTED) return;
        has_reported_break_ = true;
        adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_OTHER_ERROR);
    }
    const std::array<const Object*, 4> own{this, setup_.request_events, setup_.receive_events, setup_.srq};
    if (fault != device_lost && std::ranges::count(own, subject) == 0) return;
    if (!is_qp_error && cause_of(fault) != nullptr && connection_ && allows(Input::end)) log_.fail(cause_of(fault));
    break_connection();
}

void Endpoint::on_timer() {
    if (state_ == DAT_EP_STATE_DISCONNECT_PENDING) return drain();
    adapter().count(DCNT_IA_CM_ERR_TIMEOUT);
    end_soon(Cause::timed_out);
}

void Endpoint::keep_alive(Clock::time_point now) {
    WorkQueue& queue = *queues_.requests;
    if (queue.is_probing()) setup_.request_events->collect_what_fits();  // The consumer is not polling.
    const std::chrono::seconds keepalive = adapter().capabilities().keepalive;
    if (keepalive == 0s || state_ != DAT_EP_STATE_CONNECTED || !queue.is_due_for_probe(now, keepalive)) return;
    const std::scoped_lock held{lock()};
    queue.probe(*queues_.qp, now);
}

Status Endpoint::disconnect(DAT_CLOSE_FLAGS flags) {
    const bool is_graceful = flags != DAT_CLOSE_ABRUPT_FLAG;
    if (is_datagram() || state_ == DAT_EP_STATE_DISCONNECTED) return Status::ok();
    if (is_graceful && state_ == DAT_EP_STATE_DISCONNECT_PENDING) return Status::ok();
    if (!allows(Input::end)) return wrong_state();

    ++counters_[DCNT_EP_DISCONNECT];
    adapter().count(DCNT_IA_CM_DREQ_TX);
    if (is_graceful && allows(Input::drain)) {
        advance(Input::drain);
        draining_ = {.requests = 0, .progress = {}, .moved_at = Clock::now()};
        drain();
    } else {
        end_soon(Cause::consumer);
    }
    return Status::ok();
}

void Endpoint::drain() {
    collect();
    std::unique_lock held{lock()};
    if (posted_requests() == 0) return end_soon(Cause::consumer);
    post_marker();
    const uint32_t requests = posted_requests();
    const uint64_t bytes = queues_.requests->bytes_to_next_completion();
    held.unlock();

    const std::optional<uint64_t> progress = queues_.qp->progress();
    const auto now = Clock::now();
    if (requests != draining_.requests || progress != draining_.progress) draining_ = {requests, progress, now};
    const auto patience = drain_patience + std::chrono::seconds{progress ? 0 : bytes / slowest_card_rate};
    if (now - draining_.moved_at < patience) return timer_.start(drain_interval);
    Explanation why;
    why.set("its requests have not moved for %ld s, and are flushed (%s)", static_cast<long>(patience.count()),
            queues_.qp->rnr().peer_lacks_receive ? "the peer has posted no receive"
                                                 : "is the peer stopped or cut off, or has it posted no receive?");
    log_.fail(why.text(), "a graceful disconnect gave up");
    end_soon(Cause::consumer);
}

/// Deferred, because the cause is often found in the middle of a call into the transport.
void Endpoint::end_soon(Cause cause) {
    if (!cause_) cause_ = is_broken_ ? Cause::broken : cause;
    ending_.start();
}

DAT_EVENT_NUMBER Endpoint::event_of(Cause cause, DAT_EP_STATE state) {
    if (cause == Cause::consumer) return DAT_CONNECTION_EVENT_DISCONNECTED;
    if (cause == Cause::timed_out) return DAT_CONNECTION_EVENT_TIMED_OUT;
    if (state == DAT_EP_STATE_COMPLETION_PENDING) return DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
    if (state != DAT_EP_STATE_ACTIVE_CONNECTION_PENDING)
        return cause == Cause::disconnected ? DAT_CONNECTION_EVENT_DISCONNECTED : DAT_CONNECTION_EVENT_BROKEN;
    if (cause == Cause::rejected) return DAT_CONNECTION_EVENT_PEER_REJECTED;
    return cause == Cause::unreachable ? DAT_CONNECTION_EVENT_UNREACHABLE : DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
}

void Endpoint::end() {
    Cause cause = std::exchange(cause_, std::nullopt).value_or(Cause::broken);
    if (!connection_ || !allows(Input::end)) {
        is_broken_ = false;
        return;
    }
    timer_.stop();
    // A known cause is logged before the flushes, on which many programs exit. Any other waits for them, since a
    // failed request among them says more.
    const auto report = [&] {
        if (cause == Cause::timed_out) return log_.time_out(connection_->hold_up());
        if (cause != Cause::consumer) log_.end(static_cast<transport::Ending>(cause), connection_->explanation());
    };
    const bool is_known = connection_->explanation() || is_pending();
    if (is_known) report();
    // Requests that are posted from here on are held, and flushed last.
    if (allows(Input::drain)) advance(Input::drain);
    connection_->disconnect(*queues_.qp);
    connection_->leave_unconfirmed();
    if (was_left_by_peer_) catch_up(hca().unconfirmed());
    await_flushes();
    // A peer that refuses our work then leaves, and we may hear of that before we see the failure.
    if (std::exchange(was_left_by_peer_, false) && is_broken_) cause = Cause::broken;
    is_broken_ = false;
    if (!is_known) report();
    const DAT_EVENT_NUMBER event = event_of(cause, state_);
    {
        const std::scoped_lock held{lock()};
        advance_locked(Input::end);
        flush_work();
    }
    post_connection_event(event, event == DAT_CONNECTION_EVENT_PEER_REJECTED);

    // This is how the reference says that the EP takes no more from its SRQ, and consumers wait for it.
    if (setup_.srq != nullptr && !has_reported_break_)
        adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_OTHER_ERROR);
}

/// Waits a little for the stopped QP to report the work that it had, which may have succeeded.
void Endpoint::await_flushes() {
    std::unique_lock held{lock()};
    const uint32_t last_receive = queues_.receives ? queues_.receives->last_signalled() : 0;
    held.unlock();
    const auto is_awaited = [&](Clock::duration waited) {
        // In this order, since the last receive's completion comes before the event that says it was the last.
        const bool holds_shared_receive = queues_.qp->may_hold_shared_receive();
        collect();
        const std::scoped_lock posts_wait{lock()};
        post_marker();  // A full queue has room for it after its first completion.
        const bool holds_request = posted_requests() > 0 && (awaits_request_completion() || waited < unmarked_patience);
        const bool holds_receive = queues_.receives && queues_.receives->awaits(last_receive);
        return holds_shared_receive || (queues_.qp->reports_flushes() && (holds_request || holds_receive));
    };
    Clock::time_point& doubted_until = hca().flushes_doubted_until();
    const auto start = Clock::now();
    for (auto now = start; is_awaited(now - start) && now >= doubted_until; now = Clock::now()) {
        if (now - start >= flush_patience) doubted_until = now + flush_doubt;
        std::this_thread::yield();
    }
}

void Endpoint::post_connection_event(DAT_EVENT_NUMBER number, bool with_private_data) {
    DAT_EVENT event{};
    event.event_number = number;
    auto& data = event.event_data.connect_event_data;
    data.ep_handle = handle();
    if (with_private_data) {
        peer_private_data_ = connection_->peer().private_data;
        data.private_data_size = peer_private_data_.size();
        data.private_data = peer_private_data_.data();
    }
    setup_.connection_events.post(event);
}

Status Endpoint::reset() {
    if (!allows(Input::reset)) return wrong_state();
    if (state_ == DAT_EP_STATE_UNCONNECTED) return Status::ok();

    collect();
    Queues queues;
    DAPL_TRY(make_queues(setup_, queues));
    {
        const std::scoped_lock held{lock()};
        std::swap(queues, queues_);
        advance_locked(Input::reset);
    }
    release_queues(queues, setup_);
    log_.begin(ConnectionLog::Phase::none);
    remote_address_ = {};
    remote_qualifier_ = 0;
    has_reported_break_ = false;
    return Status::ok();
}

void Endpoint::prepare_to_free() {
    if (connection_ && allows(Input::end)) {
        cause_ = Cause::consumer;
        end();
    } else if (queues_.qp && state_ != DAT_EP_STATE_DISCONNECTED) {
        queues_.qp->stop();
        await_flushes();
        const std::scoped_lock held{lock()};
        flush_work();
    }
    collect();
}

}  // namespace dapl
