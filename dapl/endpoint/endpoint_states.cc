// The EP's state machine. transition() is the whole of it; the rest acts on what that says.
#include <optional>

#include "dapl/endpoint/endpoint.h"

namespace dapl {
namespace {

using namespace std::chrono_literals;

/// A graceful disconnect gives up after this long without a completion.
constexpr auto drain_patience = 5s;
constexpr auto drain_interval = 1ms;
/// How long a device gets to report its own flushes. It normally takes microseconds.
constexpr auto flush_patience = 50ms;
/// A device that is lost, or whose CQ has overrun, reports none. The next EPs to end are likely to share
/// that fate, so none of them waits for this long.
constexpr auto flush_doubt = 1s;

enum class Input { connect, accept_any, accept_own, establish, drain, end, reset, free };

/// The next state, or nothing where the input is not allowed.
std::optional<DAT_EP_STATE> transition(DAT_EP_STATE state, Input input) {
    switch (state) {
        case DAT_EP_STATE_UNCONNECTED:
            if (input == Input::connect) return DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
            if (input == Input::accept_any) return DAT_EP_STATE_COMPLETION_PENDING;
            if (input == Input::reset || input == Input::free) return state;
            break;
        case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING:
        case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING:
            if (input == Input::accept_own) return DAT_EP_STATE_COMPLETION_PENDING;
            break;
        case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
        case DAT_EP_STATE_COMPLETION_PENDING:
            if (input == Input::establish) return DAT_EP_STATE_CONNECTED;
            if (input == Input::drain || input == Input::end || input == Input::free) return DAT_EP_STATE_DISCONNECTED;
            break;
        case DAT_EP_STATE_CONNECTED:
        case DAT_EP_STATE_DISCONNECT_PENDING:
            if (input == Input::drain) return DAT_EP_STATE_DISCONNECT_PENDING;
            if (input == Input::end || input == Input::free) return DAT_EP_STATE_DISCONNECTED;
            break;
        case DAT_EP_STATE_DISCONNECTED:
            if (input == Input::reset) return DAT_EP_STATE_UNCONNECTED;
            if (input == Input::drain || input == Input::end || input == Input::free) return state;
            break;
        default: break;
    }
    return std::nullopt;
}

DAT_EVENT_NUMBER event_of(transport::Ending ending, DAT_EP_STATE state) {
    using transport::Ending;
    if (state == DAT_EP_STATE_COMPLETION_PENDING) return DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
    if (state != DAT_EP_STATE_ACTIVE_CONNECTION_PENDING) {
        return ending == Ending::disconnected ? DAT_CONNECTION_EVENT_DISCONNECTED : DAT_CONNECTION_EVENT_BROKEN;
    }
    if (ending == Ending::rejected) return DAT_CONNECTION_EVENT_PEER_REJECTED;
    return ending == Ending::unreachable ? DAT_CONNECTION_EVENT_UNREACHABLE : DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
}

/// A peer that confirms one connection and then ends another is seen to do so in that order.
/// Consumers count their ESTABLISHED events before they look for any other.
void catch_up(transport::Unconfirmed& connections) {
    for (auto next = connections.begin(); next != connections.end();) (next++)->catch_up();
}

/// Takes an EP to a pending state, and back again unless that is committed.
class Attempt {
public:
    Attempt(DAT_EP_STATE& state, DAT_EP_STATE next) : state_{&state}, previous_{std::exchange(state, next)} {}
    ~Attempt() {
        if (state_ != nullptr) *state_ = previous_;
    }
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;

    void commit() { state_ = nullptr; }

private:
    DAT_EP_STATE* state_;
    DAT_EP_STATE previous_;
};

}  // namespace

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

bool Endpoint::is_in_use() const { return !transition(state_, Input::free); }

Status Endpoint::check_ready() const {
    if (setup_.connection_events.handle() == nullptr) return invalid_handle(DAT_INVALID_HANDLE_EVD_CONN);
    return qp_ ? Status::ok() : invalid_state(DAT_INVALID_STATE_EP_NOTREADY);
}

transport::Offer Endpoint::offer(transport::ConnectionObserver& observer, transport::Bytes private_data) const {
    return {*qp_, observer, private_data, static_cast<uint32_t>(setup_.attributes.max_rdma_read_in),
            static_cast<uint32_t>(setup_.attributes.max_rdma_read_out)};
}

Status Endpoint::connect(const Address& address, uint64_t qualifier, DAT_TIMEOUT timeout,
                         transport::Bytes private_data) {
    // A datagram EP has any number of peers, and each exchange with one has its own state.
    const bool has_many = is_datagram() && state_ == DAT_EP_STATE_CONNECTED;
    const auto next = has_many ? state_ : transition(state_, Input::connect);
    if (!next) return wrong_state();
    DAPL_TRY(check_ready());

    auto& manager = hca().device().connections();
    if (is_datagram()) {
        DAPL_TRY(datagram_peers_.start(setup_.connection_events, true, timeout, [&](auto& observer, auto& connection) {
            return manager.connect(address, qualifier, offer(observer, private_data), connection);
        }));
    } else {
        Attempt attempt{state_, *next};
        DAPL_TRY(manager.connect(address, qualifier, offer(*this, private_data), connection_));
        attempt.commit();
        if (timeout != DAT_TIMEOUT_INFINITE) timer_.start(std::chrono::microseconds{timeout});
    }
    is_active_side_ = true;
    remote_address_ = address;
    remote_qualifier_ = qualifier;
    ++counters_[DCNT_EP_CONNECT];
    adapter().count(is_datagram() ? DCNT_IA_CM_AH_REQ_TX : DCNT_IA_CM_REQ_TX);
    return Status::ok();
}

Status Endpoint::connect_like(const Endpoint& other, DAT_TIMEOUT timeout, transport::Bytes private_data) {
    if (other.state_ != DAT_EP_STATE_CONNECTED) return other.wrong_state();
    if (!other.is_active_side_) return invalid_argument(2);
    return connect(other.remote_address_, other.remote_qualifier_, timeout, private_data);
}

Status Endpoint::accept(std::unique_ptr<transport::Connection>& request, transport::Bytes private_data, bool is_own) {
    const bool has_many = is_datagram() && state_ == DAT_EP_STATE_CONNECTED;
    const auto next = has_many ? state_ : transition(state_, is_own ? Input::accept_own : Input::accept_any);
    if (!next) return wrong_state();
    if (!check_ready() || request->peer().is_datagram != is_datagram()) return invalid_handle(DAT_INVALID_HANDLE_EP);

    if (is_datagram()) {
        DAPL_TRY(datagram_peers_.start(setup_.connection_events, false, DAT_TIMEOUT_INFINITE,
                                       [&](auto& observer, auto& connection) {
                                           DAPL_TRY(request->accept(offer(observer, private_data)));
                                           connection = std::move(request);
                                           return Status::ok();
                                       }));
        if (is_own) state_ = DAT_EP_STATE_UNCONNECTED;
    } else {
        Attempt attempt{state_, *next};
        is_active_side_ = false;
        DAPL_TRY(request->accept(offer(*this, private_data)));
        attempt.commit();
        connection_ = std::move(request);
        hca().unconfirmed().push_back(*connection_);
        remote_address_ = connection_->peer().address;
        remote_qualifier_ = connection_->peer().port;
    }
    adapter().count(DCNT_IA_CM_REP_TX);
    return Status::ok();
}

void Endpoint::on_established() {
    const auto next = transition(state_, Input::establish);
    if (!next || ending_.is_linked()) return;
    state_ = *next;
    timer_.stop();
    if (connection_) connection_->leave_unconfirmed();
    if (!held_requests_.empty()) releasing_.start();
    adapter().count(is_active_side_ ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST);
    post_connection_event(DAT_CONNECTION_EVENT_ESTABLISHED, is_active_side_);
    check_watermarks(posted_receives());
}

void Endpoint::on_ended(transport::Ending ending) {
    if (ending == transport::Ending::disconnected) adapter().count(DCNT_IA_CM_DREQ_RX);
    if (ending == transport::Ending::rejected) adapter().count(DCNT_IA_CM_USER_REJ_RX);
    if (ending == transport::Ending::refused) adapter().count(DCNT_IA_CM_ERR_REFUSED);
    if (state_ == DAT_EP_STATE_CONNECTED) was_left_by_peer_ = true;
    end_soon(event_of(ending, state_));
}

void Endpoint::break_connection() {
    // A peer that refuses our work then leaves, and we may hear of that before we see the failure.
    if (was_left_by_peer_) ending_event_ = DAT_CONNECTION_EVENT_BROKEN;
    if (!is_datagram()) end_soon(event_of(transport::Ending::broken, state_));
}

void Endpoint::on_device_error() {
    adapter().count(DCNT_IA_ASYNC_QP_ERROR);
    if (state_ == DAT_EP_STATE_DISCONNECTED) return;
    has_reported_break_ = true;
    adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_OTHER_ERROR);
    break_connection();
}

void Endpoint::on_timer() {
    if (state_ == DAT_EP_STATE_DISCONNECT_PENDING) return drain();
    adapter().count(DCNT_IA_CM_ERR_TIMEOUT);
    end_soon(DAT_CONNECTION_EVENT_TIMED_OUT);
}

Status Endpoint::disconnect(DAT_CLOSE_FLAGS flags) {
    if (is_datagram()) return Status::ok();
    const auto next = transition(state_, flags == DAT_CLOSE_ABRUPT_FLAG ? Input::end : Input::drain);
    if (!next) return wrong_state();
    if (*next == state_) return Status::ok();

    ++counters_[DCNT_EP_DISCONNECT];
    adapter().count(DCNT_IA_CM_DREQ_TX);
    if (*next == DAT_EP_STATE_DISCONNECTED) {
        end_soon(DAT_CONNECTION_EVENT_DISCONNECTED);
        return Status::ok();
    }

    state_ = *next;
    undrained_ = UINT32_MAX;
    drain();
    return Status::ok();
}

void Endpoint::drain() {
    collect();
    // Nothing would tell us that suppressed requests are done, so a marker follows them, once there is room.
    if (requests_ && !requests_->ends_signalled() && requests_->has_room() && !post_marker())
        return end_soon(DAT_CONNECTION_EVENT_DISCONNECTED);
    if (posted_requests() < undrained_) drain_deadline_ = Clock::now() + drain_patience;
    undrained_ = posted_requests();
    if (undrained_ == 0 || Clock::now() >= drain_deadline_) return end_soon(DAT_CONNECTION_EVENT_DISCONNECTED);
    timer_.start(drain_interval);
}

/// Deferred, because the cause is often found in the middle of a call into the transport.
void Endpoint::end_soon(DAT_EVENT_NUMBER event) {
    const auto next = transition(state_, Input::end);
    if (!next || *next == state_ || ending_.is_linked()) return;
    ending_event_ = event;
    ending_.start();
}

void Endpoint::end() {
    ending_.stop();
    timer_.stop();
    if (!connection_) return;  // The call that started the connection failed after all.
    state_ = DAT_EP_STATE_DISCONNECTED;
    find_usual_posts();
    connection_->disconnect(*qp_);
    connection_->leave_unconfirmed();
    if (was_left_by_peer_) catch_up(hca().unconfirmed());
    flush_work();
    if (!held_requests_.empty()) requests_->clear();
    release_held_requests();
    was_left_by_peer_ = false;
    post_connection_event(ending_event_, ending_event_ == DAT_CONNECTION_EVENT_PEER_REJECTED);

    // This is how the reference says that the EP takes no more from its SRQ, and consumers wait for it.
    if (setup_.srq != nullptr && !has_reported_break_) {
        adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_OTHER_ERROR);
    }
}

void Endpoint::flush_work() {
    const auto awaits = [](const auto& queue) { return queue && queue->awaits_completion(); };
    const bool device_flushes = qp_->reports_flushes();
    const auto is_awaited = [&] {
        // In this order, since the last receive's completion comes before the news that it was the last.
        const bool holds_receive = qp_->may_hold_shared_receive();
        collect();
        return holds_receive || (device_flushes && (awaits(requests_) || awaits(receives_)));
    };
    Clock::time_point& doubted_until = hca().flushes_doubted_until();
    const auto start = Clock::now();
    for (auto now = start; is_awaited() && now >= doubted_until; now = Clock::now()) {
        if (now - start >= flush_patience) doubted_until = now + flush_doubt;
        std::this_thread::yield();
    }

    // Only the device knows whether suppressed requests at the end had succeeded, so it reports those.
    if (requests_ && (!device_flushes || awaits(requests_))) requests_->flush();
    if (receives_) receives_->flush();
}

void Endpoint::post_connection_event(DAT_EVENT_NUMBER number, bool with_private_data) {
    DAT_EVENT event{};
    event.event_number = number;
    auto& data = event.event_data.connect_event_data;
    data.ep_handle = handle();
    if (with_private_data) {
        answer_ = connection_->peer().private_data;
        data.private_data_size = answer_.size();
        data.private_data = answer_.data();
    }
    if (auto* events = setup_.connection_events.local()) ++events->counters()[DCNT_EVD_CONN_CALLBACK];
    setup_.connection_events.post(event);
}

Status Endpoint::reset() {
    const auto next = transition(state_, Input::reset);
    if (!next) return wrong_state();
    if (*next == state_) return Status::ok();

    collect();
    DAPL_TRY(replace_queues(setup_));
    state_ = *next;
    find_usual_posts();
    remote_address_ = {};
    remote_qualifier_ = 0;
    has_reported_break_ = false;
    return Status::ok();
}

Status Endpoint::prepare_to_free() {
    const auto next = transition(state_, Input::free);
    if (!next) return wrong_state();
    if (connection_ && *next != state_) {
        ending_event_ = DAT_CONNECTION_EVENT_DISCONNECTED;
        end();
    } else if (qp_ && state_ != DAT_EP_STATE_DISCONNECTED) {
        qp_->stop();
        flush_work();
    }
    collect();
    return Status::ok();
}

}  // namespace dapl
