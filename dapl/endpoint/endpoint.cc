#include "dapl/endpoint/endpoint.h"

#include <cinttypes>

#include "dapl/endpoint/shared_receive_queue.h"
#include "dapl/events/legacy_events.h"

namespace dapl {
namespace {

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

Endpoint::Endpoint(Adapter& adapter)
    : Object{adapter, handle_kind},
      datagram_peers_{*this},
      timer_{hca().reactor(), call<&Endpoint::on_timer>(this)},
      ending_{hca().reactor(), call<&Endpoint::end>(this)},
      checking_watermarks_{hca().reactor(), call<&Endpoint::check_watermarks>(this)} {}

Endpoint::~Endpoint() {
    log(Level::info, "an EP on %s posted %" PRIu64 " sends, %" PRIu64 " RDMA writes and %" PRIu64 " RDMA reads",
        adapter().name(), counters_[DCNT_EP_POST_SEND], counters_[DCNT_EP_POST_WRITE], counters_[DCNT_EP_POST_READ]);
    if (connection_ && state_ != DAT_EP_STATE_DISCONNECTED) connection_->disconnect(*queues_.qp);
    release_queues(queues_, setup_);
    datagram_peers_.free_address_handles();
}

/// No post can reach them any more.
void Endpoint::release_queues(Queues& queues, const EndpointSetup& setup) {
    if (!queues.qp) return;
    connection_.reset();
    datagram_peers_.close_exchanges();
    for (EventDispatcher* events : {setup.request_events, setup.receive_events}) {
        if (events != nullptr) events->detach(*queues.qp);
    }
    queues.qp.reset();
    queues = {};
}

Status Endpoint::make_queues(const EndpointSetup& setup, Queues& queues) {
    if (setup.pz == nullptr) return Status::ok();
    const transport::QpAttr wanted = setup.qp_attr(this, adapter().limits());
    DAPL_TRY(hca().device().create_qp(wanted, queues.qp));
    const WorkQueue::Owner owner{.endpoint = *this,
                                 .counters = counters_.data(),
                                 .on_failure = call<&Endpoint::break_connection>(this),
                                 .on_watermark = call<&Endpoint::on_shared_receive>(this),
                                 .watermark = lowest_watermark_,
                                 .is_datagram = wanted.is_datagram,
                                 .log = log_};
    const transport::Qp::WqeSizes sizes = queues.qp->wqe_sizes();
    if (setup.request_events != nullptr) {
        queues.requests = std::make_unique<WorkQueue>(owner, setup.request_events->work(),
                                                      setup.attributes.max_request_dtos, sizes.request);
        queues.requests->set_wakes(request_wakes(setup));
    }
    if (setup.receive_events != nullptr) {
        queues.receives =
            std::make_unique<WorkQueue>(owner, setup.receive_events->work(), wanted.receives.depth, sizes.receive);
        queues.receives->set_wakes(receive_wakes(setup, adapter()));
        if (setup.srq != nullptr) queues.receives->draw_on(setup.srq->records(), queues.qp->number());
    }
    queues.qp->use_rings(queues.requests.get(), queues.receives.get());
    return Status::ok();
}

bool Endpoint::needs_other_queues(const EndpointSetup& setup) const {
    if (setup_.pz == nullptr || setup.pz == nullptr) return true;
    const transport::QpAttr present = setup_.qp_attr(nullptr, adapter().limits());
    transport::QpAttr wanted = setup.qp_attr(nullptr, adapter().limits());
    // More segments for RDMA are only a wish, and not worth the posted receives.
    if (posted_receives() > 0) wanted.requests.segments = present.requests.segments;
    return wanted != present || setup.attributes.max_request_dtos != setup_.attributes.max_request_dtos;
}

Status Endpoint::configure(const EndpointSetup& setup) {
    const bool replaces_queues = needs_other_queues(setup);
    const EndpointSetup before = setup_;
    Queues queues;
    if (replaces_queues && posted_receives() == 0) DAPL_TRY(make_queues(setup, queues));
    {
        const std::scoped_lock held{lock()};
        if (replaces_queues) {
            // Posted receives live in the QP, and would be lost with it.
            if (posted_receives() > 0 || (setup.pz != nullptr && !queues.qp))
                return invalid_state(DAT_INVALID_STATE_EP_NOTREADY);
            std::swap(queues, queues_);
        }
        setup_ = setup;
        route_posts();
    }
    release_queues(queues, before);
    if (queues_.requests) queues_.requests->set_wakes(request_wakes(setup));
    if (queues_.receives) queues_.receives->set_wakes(receive_wakes(setup, adapter()));
    for (EventDispatcher* events : {setup.request_events, setup.receive_events}) {
        if (events != nullptr) events->keep_armed();
    }
    uses_ = {{{setup.pz, handle_kind},
              {setup.receive_events, handle_kind},
              {setup.request_events, handle_kind},
              {setup.connection_events.local(), handle_kind},
              {setup.srq, handle_kind}}};
    if (setup.srq == nullptr) return Status::ok();
    if (before.srq == nullptr) setup.srq->attach(*this);
    // Consumers zero the attributes that they do not know, so 0 cannot mean a watermark here.
    if (setup.attributes.srq_soft_hw > 0) soft_watermark_ = setup.attributes.srq_soft_hw;
    apply_watermarks();
    return Status::ok();
}

void Endpoint::collect() const {
    if (queues_.requests) setup_.request_events->collect();
    if (queues_.receives) setup_.receive_events->collect();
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
    collect();
    setup_.attributes.srq_soft_hw = soft;
    soft_watermark_ = static_cast<uint32_t>(soft);
    hard_watermark_ = static_cast<uint32_t>(hard);
    apply_watermarks();
    note_buffers(posted_receives());
    return Status::ok();
}

void Endpoint::apply_watermarks() {
    const std::scoped_lock held{lock()};
    lowest_watermark_ = std::min(soft_watermark_, hard_watermark_);
    route_posts();
}

/// Any thread may call it. Messages arrive one at a time, so an EP holds at most one buffer of its SRQ.
void Endpoint::note_buffers(uint32_t count) {
    if (count <= lowest_watermark_) return;
    if (count > buffers_to_check_) buffers_to_check_ = count;
    checking_watermarks_.start();
}

void Endpoint::check_watermarks() {
    const uint32_t buffers = buffers_to_check_.exchange(0);
    if (buffers > soft_watermark_) {
        soft_watermark_ = UINT32_MAX;
        apply_watermarks();
        adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    }
    if (buffers <= hard_watermark_ || state_ != DAT_EP_STATE_CONNECTED) return;
    log_.fail("the EP holds more receives than its hard watermark (see dat_ep_set_watermark)");
    break_connection();
}

}  // namespace dapl
