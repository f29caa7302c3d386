#include "dapl/endpoint/endpoint.h"

#include <cinttypes>

#include "dapl/endpoint/shared_receive_queue.h"

namespace dapl {
namespace {

/// The reference never reads these fields in a change, so programs leave anything in them.
DAT_EP_PARAM_MASK fields_to_pass_over(const DAT_EP_ATTR& given, const DAT_IA_ATTR& limits) {
    const auto unless_within = [](int64_t value, int64_t max, DAT_EP_PARAM_MASK field) {
        return value >= 0 && value <= max ? 0 : field;
    };
    return DAT_EP_FIELD_SRQ_HANDLE |
           unless_within(given.max_rdma_size, limits.max_rdma_size, DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE) |
           unless_within(given.max_rdma_read_in, limits.max_rdma_read_per_ep_in,
                         DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN) |
           unless_within(given.max_rdma_read_out, limits.max_rdma_read_per_ep_out,
                         DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT);
}

}  // namespace

Endpoint::~Endpoint() {
    const std::span<const uint64_t> counters = queues_.counters();
    log(Level::info, "an EP on %s posted %" PRIu64 " sends, %" PRIu64 " RDMA writes and %" PRIu64 " RDMA reads",
        adapter().name(), counters[DCNT_EP_POST_SEND], counters[DCNT_EP_POST_WRITE], counters[DCNT_EP_POST_READ]);
    if (state_ != DAT_EP_STATE_DISCONNECTED) connection_.abandon();
    EndpointQueues::Parts old;
    queues_.swap(old);
    release(old);
    datagram_peers_.free_address_handles();
}

void Endpoint::release(EndpointQueues::Parts& old) {
    if (!old.qp) return;
    connection_.release();
    datagram_peers_.close_exchanges();
    old.destroy();
}

Status Endpoint::configure(const EndpointSetup& setup) {
    const bool replaces_queues = !queues_.can_serve(setup);
    const bool had_srq = setup_.srq != nullptr;
    EndpointQueues::Parts parts;
    if (replaces_queues && queues_.posted_receives() == 0) DAPL_TRY(queues_.make(setup, parts));
    {
        const std::scoped_lock held{lock()};
        if (replaces_queues) {
            // Posted receives live in the QP, and would be lost with it.
            if (queues_.posted_receives() > 0 || (setup.pz != nullptr && !parts.qp))
                return invalid_state(DAT_INVALID_STATE_EP_NOTREADY);
            queues_.swap(parts);
        }
        setup_ = setup;
        queues_.route_posts();
    }
    release(parts);
    queues_.set_wakes();
    for (EventDispatcher* events : {setup.request_events, setup.receive_events}) {
        if (events != nullptr) events->keep_armed();
    }
    uses_ = {{{setup.pz, handle_kind},
              {setup.receive_events, handle_kind},
              {setup.request_events, handle_kind},
              {setup.connection_events.local(), handle_kind},
              {setup.srq, handle_kind}}};
    if (setup.srq == nullptr) return Status::ok();
    if (!had_srq) setup.srq->attach(*this);
    // Consumers zero the attributes that they do not know, so 0 cannot mean a watermark here.
    if (setup.attributes.srq_soft_hw > 0) watermarks_.set_soft(setup.attributes.srq_soft_hw);
    return Status::ok();
}

Status Endpoint::modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& param) {
    constexpr DAT_EP_PARAM_MASK read_only = DAT_EP_FIELD_IA_HANDLE | DAT_EP_FIELD_EP_STATE |
                                            DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR | DAT_EP_FIELD_LOCAL_PORT_QUAL |
                                            DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR | DAT_EP_FIELD_REMOTE_PORT_QUAL;
    if ((mask & read_only) != 0) return invalid_argument(2);

    const bool is_quiet = state_ == DAT_EP_STATE_UNCONNECTED || state_ == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
    const bool is_reserved = state_ == DAT_EP_STATE_RESERVED || state_ == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING;
    if (!is_quiet && !(is_reserved && (mask & DAT_EP_FIELD_PZ_HANDLE) == 0)) return wrong_state();
    if (datagram_peers_.has_exchanges()) return invalid_state(DAT_INVALID_STATE_EP_ACTCONNPENDING);

    EndpointSetup setup = setup_;
    mask &= ~fields_to_pass_over(param.ep_attr, adapter().limits());
    Status applied = setup.apply(adapter(), mask, param, 3);
    if (applied.is(DAT_INVALID_HANDLE)) return invalid_argument(3);
    if (!applied) return applied;
    return configure(setup);
}

DAT_EP_PARAM Endpoint::describe() {
    DAT_EP_PARAM param{};
    param.ia_handle = adapter().public_handle();
    param.ep_state = state_;
    param.comm = {adapter().capabilities().address.family(), is_datagram() ? SOCK_DGRAM : SOCK_STREAM, 0};
    param.local_ia_address_ptr = hca().attributes().address();
    param.local_port_qual = connection_.local_port();
    param.remote_ia_address_ptr = &remote_.address.any;
    param.remote_port_qual = remote_.qualifier;
    param.pz_handle = handle_of(setup_.pz);
    param.recv_evd_handle = handle_of(setup_.receive_events);
    param.request_evd_handle = handle_of(setup_.request_events);
    param.connect_evd_handle = setup_.connection_events.handle();
    param.srq_handle = handle_of(setup_.srq);
    param.ep_attr = setup_.attributes;
    return param;
}

Status Endpoint::set_watermarks(DAT_COUNT soft, DAT_COUNT hard) {
    if (soft < DAT_WATERMARK_INFINITE) return invalid_argument(2);
    if (hard < DAT_WATERMARK_INFINITE) return invalid_argument(3);
    queues_.collect();
    setup_.attributes.srq_soft_hw = soft;
    watermarks_.set(static_cast<uint32_t>(soft), static_cast<uint32_t>(hard));
    watermarks_.note_receives(queues_.posted_receives());
    return Status::ok();
}

Status Endpoint::reset() {
    if (!allows(Input::reset)) return wrong_state();
    if (state_ == DAT_EP_STATE_UNCONNECTED) return Status::ok();

    queues_.collect();
    EndpointQueues::Parts parts;
    DAPL_TRY(queues_.make(setup_, parts));
    {
        const std::scoped_lock held{lock()};
        queues_.swap(parts);
        advance_locked(Input::reset);
    }
    release(parts);
    connection_.log().begin(ConnectionLog::Phase::none);
    remote_ = {};
    return Status::ok();
}

void Endpoint::prepare_to_free() {
    if (connection_.is_open()) {
        connection_.end_now();
    } else if (queues_.has_qp() && state_ != DAT_EP_STATE_DISCONNECTED) {
        queues_.qp().stop();
        queues_.await_flushes();
        const std::scoped_lock held{lock()};
        queues_.flush();
    }
    queues_.collect();
}

void Endpoint::on_tick(const Tick& tick) {
    connection_.on_tick(tick);
    datagram_peers_.on_tick(tick);
    queues_.on_tick(tick.now);
}

}  // namespace dapl
