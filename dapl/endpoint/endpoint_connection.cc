#include "dapl/endpoint/endpoint_connection.h"

#include <algorithm>

#include "dapl/endpoint/shared_receive_queue.h"

namespace dapl {
namespace {

using namespace std::chrono_literals;
using transport::Ending;
using Input = Endpoint::Input;

/// A graceful disconnect gives up once nothing has moved for this long.
constexpr auto drain_timeout = 5s;
/// A card shows nothing until a request completes. It is taken to move at least this much each second.
constexpr uint64_t slowest_card_rate = 512 * 1024;
constexpr auto drain_interval = 1ms;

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

DAT_EVENT_NUMBER event_of(Ending ending, DAT_EP_STATE state) {
    if (ending == Ending::by_consumer) return DAT_CONNECTION_EVENT_DISCONNECTED;
    if (ending == Ending::timed_out) return DAT_CONNECTION_EVENT_TIMED_OUT;
    if (state == DAT_EP_STATE_COMPLETION_PENDING) return DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
    if (state != DAT_EP_STATE_ACTIVE_CONNECTION_PENDING)
        return ending == Ending::disconnected ? DAT_CONNECTION_EVENT_DISCONNECTED : DAT_CONNECTION_EVENT_BROKEN;
    if (ending == Ending::rejected) return DAT_CONNECTION_EVENT_PEER_REJECTED;
    return ending == Ending::unreachable ? DAT_CONNECTION_EVENT_UNREACHABLE : DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
}

}  // namespace

EndpointConnection::EndpointConnection(Endpoint& endpoint)
    : endpoint_{endpoint},
      log_{endpoint.hca()},
      timer_{endpoint.hca().reactor(), call<&EndpointConnection::on_timer>(this)},
      deferred_end_{endpoint.hca().reactor(), call<&EndpointConnection::end>(this)} {}

bool EndpointConnection::is_open() const { return connection_ && endpoint_.allows(Input::end); }

bool EndpointConnection::is_pending() const { return connection_ && endpoint_.allows(Input::establish); }

Status EndpointConnection::start(bool is_active, DAT_TIMEOUT timeout, const BeginConnection& begin) {
    DAPL_TRY(begin(*this, log_, connection_));
    if (!is_active) endpoint_.hca().unconfirmed().push_back(*connection_);
    if (timeout != DAT_TIMEOUT_INFINITE) timer_.start(std::chrono::microseconds{timeout});
    return Status::ok();
}

void EndpointConnection::on_established() {
    if (!endpoint_.allows(Input::establish) || ending_) return;
    const bool is_active = endpoint_.state() == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
    timer_.stop();
    log_.establish(connection_->peer());
    connection_->leave_unconfirmed();
    endpoint_.adapter().count(is_active ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST);
    const std::scoped_lock held{endpoint_.lock()};
    endpoint_.advance_locked(Input::establish);
    post_event(DAT_CONNECTION_EVENT_ESTABLISHED, is_active);
    endpoint_.queues().release_held_requests();
    endpoint_.watermarks().note_receives(endpoint_.queues().posted_receives());
}

void EndpointConnection::on_ended(Ending ending) {
    Adapter& adapter = endpoint_.adapter();
    if (ending == Ending::disconnected) adapter.count(DCNT_IA_CM_DREQ_RX);
    if (ending == Ending::rejected) adapter.count(DCNT_IA_CM_USER_REJ_RX);
    if (ending == Ending::refused) adapter.count(DCNT_IA_CM_ERR_REFUSED);
    was_left_by_peer_ = endpoint_.state() == DAT_EP_STATE_CONNECTED;
    end_soon(ending);
}

void EndpointConnection::mark_broken() {
    is_broken_ = true;
    deferred_end_.start();
}

void EndpointConnection::on_fault(transport::Fault fault, const Object* subject) {
    using enum transport::Fault;
    const bool is_qp_error = fault == qp_error || fault == qp_access_error || fault == qp_bad_request;
    if (is_qp_error) {
        endpoint_.adapter().count(DCNT_IA_ASYNC_QP_ERROR);
        // A device may also report the failure in a completion, which names the operation and so is logged first.
        endpoint_.queues().collect();
        log_.fail(cause_of(fault));
        if (endpoint_.state() == DAT_EP_STATE_DISCONNECTED) return;
        has_reported_break_ = true;
        endpoint_.adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, endpoint_.handle(), DAT_EP_OTHER_ERROR);
    }
    const EndpointSetup& setup = endpoint_.setup();
    const std::array<const Object*, 4> own{&endpoint_, setup.request_events, setup.receive_events, setup.srq};
    if (fault != device_lost && std::ranges::count(own, subject) == 0) return;
    if (!is_qp_error && cause_of(fault) != nullptr && is_open()) log_.fail(cause_of(fault));
    mark_broken();
}

void EndpointConnection::on_timer() {
    if (endpoint_.state() == DAT_EP_STATE_DISCONNECT_PENDING) return drain();
    endpoint_.adapter().count(DCNT_IA_CM_ERR_TIMEOUT);
    end_soon(Ending::timed_out);
}

void EndpointConnection::on_tick(const Tick& tick) {
    if (is_pending()) log_.tick(tick, connection_->hold_up());
}

void EndpointConnection::report(Report& report) const {
    log_.report(report, is_pending() ? connection_->hold_up() : "");
}

Status EndpointConnection::disconnect(DAT_CLOSE_FLAGS flags) {
    const bool is_graceful = flags != DAT_CLOSE_ABRUPT_FLAG;
    if (endpoint_.is_datagram() || endpoint_.state() == DAT_EP_STATE_DISCONNECTED) return Status::ok();
    if (is_graceful && endpoint_.state() == DAT_EP_STATE_DISCONNECT_PENDING) return Status::ok();
    if (!endpoint_.allows(Input::end)) return endpoint_.wrong_state();

    ++endpoint_.queues().counters()[DCNT_EP_DISCONNECT];
    endpoint_.adapter().count(DCNT_IA_CM_DREQ_TX);
    if (is_graceful && endpoint_.allows(Input::drain)) {
        endpoint_.advance(Input::drain);
        draining_ = {.requests = 0, .progress = {}, .moved_at = Clock::now()};
        drain();
    } else {
        end_soon(Ending::by_consumer);
    }
    return Status::ok();
}

void EndpointConnection::drain() {
    EndpointQueues& queues = endpoint_.queues();
    queues.collect();
    std::unique_lock held{endpoint_.lock()};
    if (queues.posted_requests() == 0) return end_soon(Ending::by_consumer);
    queues.post_marker();
    const uint32_t requests = queues.posted_requests();
    const uint64_t bytes = queues.bytes_to_next_completion();
    held.unlock();

    const std::optional<uint64_t> progress = queues.qp().progress();
    const auto now = Clock::now();
    if (requests != draining_.requests || progress != draining_.progress) draining_ = {requests, progress, now};
    const auto allowed = drain_timeout + std::chrono::seconds{progress ? 0 : bytes / slowest_card_rate};
    if (now - draining_.moved_at < allowed) return timer_.start(drain_interval);
    Explanation why;
    why.set("its requests have not moved for %ld s, and are flushed (%s)", static_cast<long>(allowed.count()),
            queues.qp().rnr().peer_lacks_receive ? "the peer has posted no receive"
                                                 : "is the peer stopped or cut off, or has it posted no receive?");
    log_.fail(why.text(), "a graceful disconnect gave up");
    end_soon(Ending::by_consumer);
}

void EndpointConnection::end_soon(Ending ending) {
    if (!ending_) ending_ = is_broken_ ? Ending::broken : ending;
    deferred_end_.start();
}

void EndpointConnection::end_now() {
    ending_ = Ending::by_consumer;
    end();
}

void EndpointConnection::end() {
    Ending ending = std::exchange(ending_, std::nullopt).value_or(Ending::broken);
    if (!is_open()) {
        is_broken_ = false;
        return;
    }
    timer_.stop();
    // A known cause is logged before the flushes, on which many programs exit. Any other waits for them, since a
    // failed request among them says more.
    const bool is_known = connection_->explanation() || is_pending();
    if (is_known) log_.end(ending, *connection_);
    // Requests that are posted from here on are held, and flushed last.
    if (endpoint_.allows(Input::drain)) endpoint_.advance(Input::drain);
    abandon();
    connection_->leave_unconfirmed();
    if (was_left_by_peer_) catch_up(endpoint_.hca().unconfirmed());
    endpoint_.queues().await_flushes();
    // A peer that refuses our work then leaves, and we may hear of that before we see the failure.
    if (std::exchange(was_left_by_peer_, false) && is_broken_) ending = Ending::broken;
    is_broken_ = false;
    if (!is_known) log_.end(ending, *connection_);
    const DAT_EVENT_NUMBER event = event_of(ending, endpoint_.state());
    {
        const std::scoped_lock held{endpoint_.lock()};
        endpoint_.advance_locked(Input::end);
        endpoint_.queues().flush();
    }
    post_event(event, event == DAT_CONNECTION_EVENT_PEER_REJECTED);

    // This is how the reference says that the EP takes no more from its SRQ, and consumers wait for it.
    if (endpoint_.setup().srq != nullptr && !has_reported_break_)
        endpoint_.adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, endpoint_.handle(), DAT_EP_OTHER_ERROR);
}

void EndpointConnection::abandon() {
    if (connection_) connection_->disconnect(endpoint_.queues().qp());
}

void EndpointConnection::release() {
    connection_.reset();
    has_reported_break_ = false;
}

void EndpointConnection::post_event(DAT_EVENT_NUMBER number, bool with_private_data) {
    DAT_EVENT event{};
    event.event_number = number;
    auto& data = event.event_data.connect_event_data;
    data.ep_handle = endpoint_.handle();
    if (with_private_data) {
        peer_private_data_ = connection_->peer().private_data;
        data.private_data_size = peer_private_data_.size();
        data.private_data = peer_private_data_.data();
    }
    endpoint_.setup().connection_events.post(event);
}

}  // namespace dapl
