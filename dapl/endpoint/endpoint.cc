#include "dapl/endpoint/endpoint.h"

#include <cinttypes>

#include "dapl/events/legacy_events.h"
#include "dapl/transfer/shared_receive_queue.h"

namespace dapl {
namespace {

using Wakes = EventDispatcher::Wakes;

Wakes wakes_of(DAT_COMPLETION_FLAGS flags, bool can_be_solicited) {
    if ((flags & (DAT_COMPLETION_SOLICITED_WAIT_FLAG | DAT_COMPLETION_UNSIGNALLED_FLAG)) == 0 || wants_legacy_events())
        return Wakes::always;
    if (can_be_solicited && (flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0) return Wakes::if_solicited;
    return (flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0 ? Wakes::unless_unsignalled : Wakes::always;
}

Wakes request_wakes(const EndpointSetup& setup) { return wakes_of(setup.attributes.request_completion_flags, false); }

Wakes receive_wakes(const EndpointSetup& setup, const Adapter& adapter) {
    return wakes_of(setup.attributes.recv_completion_flags, adapter.capabilities().solicited_events);
}

/// The reference never reads these fields in a change, so programs leave anything in them.
DAT_EP_PARAM_MASK fields_to_pass_over(const DAT_EP_ATTR& given, const DAT_IA_ATTR& limits) {
    const auto unless_within = [](int64_t value, int64_t most, DAT_EP_PARAM_MASK field) {
        return value >= 0 && value <= most ? 0 : field;
    };
    return DAT_EP_FIELD_SRQ_HANDLE |
           unless_within(given.max_rdma_size, limits.max_rdma_size, DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE) |
           unless_within(given.max_rdma_read_in, limits.max_rdma_read_per_ep_in,
                         DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN) |
           unless_within(given.max_rdma_read_out, limits.max_rdma_read_per_ep_out,
                         DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT);
}

}  // namespace

Endpoint::Endpoint(Adapter& adapter)
    : Object{adapter, handle_kind},
      releasing_{adapter.hca().reactor(), call<&Endpoint::release_held_requests>(this)},
      datagram_peers_{*this},
      timer_{adapter.hca().reactor(), call<&Endpoint::on_timer>(this)},
      ending_{adapter.hca().reactor(), call<&Endpoint::end>(this)} {}

Endpoint::~Endpoint() {
    log(Level::info, "an EP on %s posted %" PRIu64 " sends, %" PRIu64 " RDMA writes and %" PRIu64 " RDMA reads",
        adapter().name(), counters_[DCNT_EP_POST_SEND], counters_[DCNT_EP_POST_WRITE], counters_[DCNT_EP_POST_READ]);
    release_queues();
    datagram_peers_.free_address_handles();
}

void Endpoint::release_queues() {
    if (!qp_) return;
    if (connection_ && state_ != DAT_EP_STATE_DISCONNECTED) connection_->disconnect(*qp_);
    connection_.reset();
    datagram_peers_.close_exchanges();
    if (setup_.srq != nullptr) setup_.srq->detach(qp_->number());
    qp_.reset();
    requests_.reset();
    receives_.reset();
}

Status Endpoint::replace_queues(const EndpointSetup& setup) {
    if (setup.zone == nullptr) {
        release_queues();
        return Status::ok();
    }
    const transport::QpAttr wanted = setup.queue_pair(this, adapter().limits());
    std::unique_ptr<transport::Qp> queue_pair;
    hca().work().reserve(2);
    DAPL_TRY(hca().device().create_qp(wanted, queue_pair));
    if (setup.srq != nullptr) setup.srq->attach(queue_pair->number(), *this);

    // Nothing fails from here on.
    release_queues();
    qp_ = std::move(queue_pair);
    const DAT_EP_ATTR& attributes = setup.attributes;
    if (setup.request_events != nullptr) {
        requests_.emplace(*this, *setup.request_events, attributes.max_request_dtos, request_wakes(setup),
                          wanted.is_datagram);
    }
    if (setup.receive_events != nullptr) {
        receives_.emplace(*this, *setup.receive_events, wanted.receives.depth, receive_wakes(setup, adapter()),
                          wanted.is_datagram);
    }
    max_request_bytes_ = wanted.is_datagram ? adapter().capabilities().mtu : adapter().limits().max_message_size;
    return Status::ok();
}

bool Endpoint::needs_other_queues(const EndpointSetup& setup) const {
    if (setup_.zone == nullptr || setup.zone == nullptr) return true;
    const transport::QpAttr present = setup_.queue_pair(nullptr, adapter().limits());
    transport::QpAttr wanted = setup.queue_pair(nullptr, adapter().limits());
    // More segments for RDMA are only a wish, and not worth the posted receives.
    if (posted_receives() > 0) wanted.requests.segments = present.requests.segments;
    return wanted != present || setup.attributes.max_request_dtos != setup_.attributes.max_request_dtos;
}

Status Endpoint::configure(const EndpointSetup& setup) {
    if (needs_other_queues(setup)) {
        // Posted receives live in the queue pair, and would be lost with it.
        if (posted_receives() > 0) return invalid_state(DAT_INVALID_STATE_EP_NOTREADY);
        DAPL_TRY(replace_queues(setup));
    }
    setup_ = setup;
    if (requests_) requests_->set_wakes(request_wakes(setup));
    if (receives_) receives_->set_wakes(receive_wakes(setup, adapter()));
    uses_ = {{{setup.zone, handle_kind},
              {setup.receive_events, handle_kind},
              {setup.request_events, handle_kind},
              {setup.connection_events.local(), handle_kind},
              {setup.srq, handle_kind}}};
    // Consumers zero the attributes that they do not know, so 0 cannot mean a watermark here.
    if (setup.srq != nullptr && setup.attributes.srq_soft_hw > 0) soft_watermark_ = setup.attributes.srq_soft_hw;
    find_usual_posts();
    return Status::ok();
}

void Endpoint::find_usual_posts() {
    const bool has_watermarks = std::min(soft_watermark_, hard_watermark_) != UINT32_MAX;
    usual_request_segments_ = requests_ && !is_datagram() ? qp_->max_send_sge() : 0;
    usual_receive_segments_ =
        receives_ && !has_watermarks && state_ != DAT_EP_STATE_DISCONNECTED ? qp_->max_recv_sge() : 0;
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
    const Status applied = setup.apply(adapter(), mask, param, 3);
    if (!applied) return applied.is(DAT_INVALID_HANDLE) ? invalid_argument(3) : applied;
    return configure(setup);
}

DAT_EP_PARAM Endpoint::describe() {
    DAT_EP_PARAM param{};
    param.ia_handle = adapter().public_handle();
    param.ep_state = state_;
    param.comm = {adapter().capabilities().address.family(), is_datagram() ? SOCK_DGRAM : SOCK_STREAM, 0};
    param.local_ia_address_ptr = hca().attributes().address();
    param.local_port_qual = connection_ ? connection_->peer().local_port : 0;
    param.remote_ia_address_ptr = &remote_address_.any;
    param.remote_port_qual = remote_qualifier_;
    param.pz_handle = handle_of(setup_.zone);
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
    collect();
    setup_.attributes.srq_soft_hw = soft;
    soft_watermark_ = static_cast<uint32_t>(soft);
    hard_watermark_ = static_cast<uint32_t>(hard);
    find_usual_posts();
    check_watermarks(posted_receives());
    return Status::ok();
}

void Endpoint::check_watermarks(uint32_t buffers) {
    if (buffers > soft_watermark_) {
        soft_watermark_ = UINT32_MAX;
        adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    }
    if (buffers > hard_watermark_ && state_ == DAT_EP_STATE_CONNECTED) break_connection();
}

}  // namespace dapl
