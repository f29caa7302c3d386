// The EP's state machine, and the calls that start a connection. The table is the whole machine, and only
// advance_locked() sets the state.
#include <algorithm>

#include "dapl/endpoint/endpoint.h"

namespace dapl {
namespace {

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

/// Logs the cause if the call itself fails.
Status start_connect(Hca& hca, const Address& address, uint64_t qualifier, const transport::Offer& offer,
                     ConnectionLog& log, std::unique_ptr<transport::Connection>& connection) {
    log.begin(ConnectionLog::Phase::pending, hca.name_server(address, qualifier));
    Explanation explanation;
    Status status = explanation.take_from(hca.device().connections().connect(address, qualifier, offer, connection));
    if (status) {
        log.learn(connection->peer());
    } else {
        log.fail(explanation ? explanation.text() : "the adapter cannot use that address or qualifier");
    }
    return status;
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
    queues_.route_posts();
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

Status Endpoint::check_ready() const {
    if (setup_.connection_events.handle() == nullptr) return invalid_handle(DAT_INVALID_HANDLE_EVD_CONN);
    return queues_.has_qp() ? Status::ok() : invalid_state(DAT_INVALID_STATE_EP_NOTREADY);
}

transport::Offer Endpoint::offer(transport::ConnectionObserver& observer, transport::Bytes private_data) {
    // The reference takes a negative count, which then means the most.
    const auto or_most = [](DAT_COUNT count, DAT_COUNT most) {
        return static_cast<uint32_t>(count < 0 ? most : count);
    };
    const DAT_IA_ATTR& limits = adapter().limits();
    return {.qp = queues_.qp(),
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

    const auto begin = [&](transport::ConnectionObserver& observer, ConnectionLog& log, auto& connection) {
        return start_connect(hca(), address, qualifier, offer(observer, private_data), log, connection);
    };
    if (is_datagram()) {
        DAPL_TRY(datagram_peers_.start(true, timeout, std::ref(begin)));
    } else {
        DAPL_TRY(connection_.start(true, timeout, std::ref(begin)));
        advance(Input::connect);
    }
    remote_ = {.address = address, .qualifier = qualifier, .is_server = true};
    ++queues_.counters()[DCNT_EP_CONNECT];
    adapter().count(is_datagram() ? DCNT_IA_CM_AH_REQ_TX : DCNT_IA_CM_REQ_TX);
    return Status::ok();
}

Status Endpoint::connect_like(const Endpoint& other, DAT_TIMEOUT timeout, transport::Bytes private_data) {
    if (other.state_ != DAT_EP_STATE_CONNECTED) return other.wrong_state();
    if (!other.remote_.is_server) return invalid_argument(2);
    return connect(other.remote_.address, other.remote_.qualifier, timeout, private_data);
}

Status Endpoint::accept(std::unique_ptr<transport::Connection>& request, uint64_t qualifier,
                        transport::Bytes private_data, bool is_own) {
    const Input input = is_own ? Input::accept_own : Input::accept_any;
    if (!allows(is_datagram() && !is_own ? Input::resolve : input)) return wrong_state();
    if (!check_ready() || request->peer().is_datagram != is_datagram()) return invalid_handle(DAT_INVALID_HANDLE_EP);

    const transport::Peer& peer = request->peer();
    const auto begin = [&](transport::ConnectionObserver& observer, ConnectionLog& log, auto& connection) {
        log.begin(ConnectionLog::Phase::pending, hca().name_client(peer, qualifier));
        DAPL_TRY(request->accept(offer(observer, private_data)));
        connection = std::move(request);
        return Status::ok();
    };
    if (is_datagram()) {
        DAPL_TRY(datagram_peers_.start(false, DAT_TIMEOUT_INFINITE, std::ref(begin)));
        if (is_own) advance(Input::release);
    } else {
        DAPL_TRY(connection_.start(false, DAT_TIMEOUT_INFINITE, std::ref(begin)));
        advance(input);
        remote_ = {.address = peer.address, .qualifier = peer.port, .is_server = false};
    }
    adapter().count(DCNT_IA_CM_REP_TX);
    return Status::ok();
}

}  // namespace dapl
