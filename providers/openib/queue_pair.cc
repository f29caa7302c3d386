#include "providers/openib/queue_pair.h"

#include <cstdio>

#include "dat/common/boundary.h"

namespace dapl::openib {
namespace {

using transport::Operation;

/// How long a stopped QP gets to say that it has reached its last shared receive. It is less than the
/// core's timeout for flushes.
constexpr std::chrono::milliseconds last_wqe_timeout{25};
/// What the reference asks of every device, and nearly all have.
constexpr uint32_t common_inline_limit = 64;
constexpr uint32_t max_gathered = 256;

}  // namespace

Qp::~Qp() {
    if (handle_ == nullptr) return;
    handle_->qp_context = nullptr;
    device_.before_last_wqe().erase(handle_);
    if (order_) order_->forget(number());
}

Status Qp::open(const transport::QpAttr& setup) {
    pd_ = static_cast<Pd*>(setup.pd);
    handles_ = std::make_shared<Handles>();
    handles_->pd = pd_->share();
    has_probe_slot_ = !setup.is_datagram && setup.send_cq != nullptr && device_.capabilities().keepalive.count() != 0;
    DAPL_TRY(reserve_completions(setup));
    DAPL_TRY(create(setup));
    if (handles_->srq) device_.before_last_wqe().insert(handle_);
    if (setup.send_cq != nullptr) order_ = static_cast<Cq*>(setup.send_cq)->order();
    max_read_segments_ = device_.capabilities().limits.max_iov_segments_per_rdma_read;
    if (device_.port().inlines_only_one_segment()) {
        max_inline_segments_ = 1;
        inline_limit_ = std::min(inline_limit_, max_gathered);
    }
    if (device_.port().is_iwarp()) {
        DAPL_TRY(pd_->make_placeholder_mr());
        empty_read_segment_ = {reinterpret_cast<uintptr_t>(pd_->placeholder_mr()->addr), 0,
                               pd_->placeholder_mr()->lkey};
    }
    post_send_ = {handle_->context->ops.post_send, handle_, device_.port().requests_may_be_cancelled()};
    post_receive_ = {handle_->context->ops.post_recv, handle_, device_.port().receives_may_be_cancelled()};
    return initialise();
}

Status Qp::reserve_completions(const transport::QpAttr& setup) {
    const auto reserve = [&](transport::Cq* wanted, uint32_t depth, const ibv_srq* srq, auto& room) {
        auto* queue = static_cast<Cq*>(wanted);
        if (queue == nullptr) DAPL_TRY(device_.unused_cq(queue));
        return queue->reserve(wanted != nullptr ? depth : 0, srq, room);
    };
    const auto* shared = static_cast<Srq*>(setup.srq);
    if (shared != nullptr) handles_->srq = shared->share();
    DAPL_TRY(reserve(setup.send_cq, setup.requests.depth + (has_probe_slot_ ? 1 : 0), nullptr, handles_->request_room));
    return reserve(setup.recv_cq, shared != nullptr ? shared->depth() : setup.receives.depth, handles_->srq.get(),
                   handles_->receive_room);
}

Status Qp::create(const transport::QpAttr& setup) {
    ibv_qp_init_attr attributes{};
    attributes.qp_context = setup.owner;
    attributes.send_cq = handles_->request_room->cq();
    attributes.recv_cq = handles_->receive_room->cq();
    attributes.srq = handles_->srq.get();
    attributes.qp_type = setup.is_datagram ? IBV_QPT_UD : IBV_QPT_RC;

    // siw refuses a receive queue of no size.
    const transport::QueueCap receives =
        handles_->srq ? setup.receives
                      : transport::QueueCap{std::max(setup.receives.depth, 1U), std::max(setup.receives.segments, 1U)};

    // Devices do not say how much inline data they take, or how large a send queue, other than by
    // refusing. Their errno does not tell that from any other failure.
    const uint32_t wanted = device_.inline_limit();
    std::pair<uint32_t, uint32_t> tried{UINT32_MAX, 0};
    for (const uint32_t segments : {setup.requests.segments, setup.min_send_sge}) {
        for (const uint32_t inline_limit : {wanted, std::min(wanted, common_inline_limit), 0U}) {
            if (std::pair{segments, inline_limit} >= tried) continue;
            tried = {segments, inline_limit};
            attributes.cap = {.max_send_wr = setup.requests.depth,
                              .max_recv_wr = receives.depth,
                              .max_send_sge = segments,
                              .max_recv_sge = receives.segments,
                              .max_inline_data = inline_limit};
            if (!try_to_create(attributes)) continue;

            handle_ = handles_->qp.get();
            inline_limit_ = std::min(inline_limit, attributes.cap.max_inline_data);  // hfi1 and qib grant none.
            const auto most = static_cast<uint32_t>(device_.port().device().max_sge);
            describe(handle_->qp_num, std::min(attributes.cap.max_send_sge, most),
                     std::min(attributes.cap.max_recv_sge, most));
            return Status::ok();
        }
    }
    const int number = errno;
    std::array<char, 128> operation{};
    std::snprintf(operation.data(), operation.size(), "ibv_create_qp (%u requests of %u segments, %u receives of %u)",
                  setup.requests.depth, tried.first, setup.receives.depth, setup.receives.segments);
    return device_.port().not_created(operation.data(), number, DAT_RESOURCE_TEP);
}

/// A queue that is as deep as the device allows goes without a slot for probes.
bool Qp::try_to_create(ibv_qp_init_attr& attributes) {
    const ibv_qp_cap wanted = attributes.cap;
    for (int spare = has_probe_slot_ ? 1 : 0; spare >= 0; --spare) {
        attributes.cap = wanted;
        attributes.cap.max_send_wr += spare;
        errno = 0;
        handles_->qp.reset(ibv_create_qp(pd_->handle(), &attributes));
        if (!handles_->qp) continue;
        has_probe_slot_ = has_probe_slot_ && attributes.cap.max_send_wr > wanted.max_send_wr;
        return true;
    }
    return false;
}

Status Qp::modify(ibv_qp_attr& attributes, int mask) {
    return device_.port().check("ibv_modify_qp", ibv_modify_qp(qp(), &attributes, mask));
}

Status Qp::initialise() {
    const Port& port = device_.port();
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_INIT;
    attributes.port_num = port.number();
    attributes.pkey_index = pkey_index_ = port.pkey_index();
    attributes.qkey = datagram_qkey;
    attributes.sq_psn = first_psn;
    attributes.qp_access_flags = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    if (port.device().atomic_cap != IBV_ATOMIC_NONE) attributes.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
    if (port.is_iwarp()) return modify(attributes, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS);

    DAPL_TRY(modify(attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                                    (is_datagram() ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
    if (!is_datagram()) return Status::ok();
    attributes.qp_state = IBV_QPS_RTR;
    DAPL_TRY(modify(attributes, IBV_QP_STATE));
    attributes.qp_state = IBV_QPS_RTS;
    return modify(attributes, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

Status Qp::connect(const Path& path) {
    const PathSettings& settings = device_.port().settings();
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_RTR;
    attributes.ah_attr = device_.port().address_vector(path.route);
    attributes.path_mtu = path.mtu;
    attributes.dest_qp_num = path.remote_number;
    attributes.rq_psn = attributes.sq_psn = first_psn;
    attributes.max_dest_rd_atomic = path.reads_in;
    attributes.min_rnr_timer = settings.rnr_timer;
    attributes.pkey_index = device_.port().pkey_index();
    const int moved_pkey = attributes.pkey_index != pkey_index_ ? IBV_QP_PKEY_INDEX : 0;
    DAPL_TRY(modify(attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | moved_pkey));

    attributes.qp_state = IBV_QPS_RTS;
    attributes.timeout = settings.ack_timer;
    attributes.retry_cnt = settings.ack_retry;
    attributes.rnr_retry = settings.rnr_retry;
    attributes.max_rd_atomic = path.reads_out;
    return modify(attributes, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                  IBV_QP_MAX_QP_RD_ATOMIC);
}

Status Qp::post_gathered(transport::Request request) {
    std::array<uint8_t, max_gathered> bytes{};
    uint8_t* end = bytes.data();
    for (const transport::Segment& each : request.segments)
        end = std::copy_n(reinterpret_cast<const uint8_t*>(each.virtual_address), each.segment_length, end);
    const transport::Segment whole{reinterpret_cast<uintptr_t>(bytes.data()), request.length, 0};
    request.segments = {&whole, 1};
    return post(request);
}

Status Qp::post_on_soft_iwarp(ibv_send_wr& work, uint32_t length, const char* operation) {
    work.send_flags |= IBV_SEND_SIGNALED;
    // It ends the connection over a fenced read. Reads are carried out in order all the same.
    if (work.opcode == IBV_WR_RDMA_READ) work.send_flags &= ~IBV_SEND_FENCE;
    // It may answer a read of no bytes with some. A write of none does as little.
    if (work.opcode == IBV_WR_RDMA_READ && length == 0) {
        work.opcode = IBV_WR_RDMA_WRITE;
        work.num_sge = 0;
    }
    order_->add_request(number(), work.wr_id);
    const MayWriteToStream no_signal{handle_->context};
    const int result = post_send_(work);
    Status status = result == 0 ? Status::ok() : on_post_error(operation, result);
    if (!status) order_->drop_last_request(number());
    return status;
}

Status Qp::post_marker(transport::WorkId id) {
    // Once an iWARP QP has stopped, cards refuse work.
    if (was_started_ && stopped_at_ != Clock::time_point{}) return error(DAT_INVALID_STATE);
    ibv_send_wr work{};
    work.wr_id = id;
    work.opcode = IBV_WR_RDMA_WRITE;
    work.send_flags = IBV_SEND_SIGNALED;
    const MayWriteToStream no_signal{handle_->context};
    return post_send_(work) == 0 ? Status::ok() : error(DAT_INVALID_STATE);
}

void Qp::stop() {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_ERR;
    const MayWriteToStream no_signal{handle_->context};
    ibv_modify_qp(qp(), &attributes, IBV_QP_STATE);  // It fails only where the QP has stopped or is gone.
    stopped_at_ = Clock::now();
}

Status Qp::restart() {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_RESET;
    DAPL_TRY(modify(attributes, IBV_QP_STATE));
    return initialise();
}

bool Qp::may_hold_shared_receive() {
    if (!handles_->srq || !device_.raises_last_wqe() || device_.is_lost()) return false;
    const bool is_late = Clock::now() - stopped_at_ > last_wqe_timeout;
    device_.catch_up();
    if (!device_.before_last_wqe().contains(handle_)) return false;
    device_.raises_last_wqe() = !is_late;
    return !is_late;
}

/// The end of an iWARP connection stops the QP before we hear of it, and its driver then refuses work that
/// others would flush. That work is left for the core to flush.
Status Qp::on_post_error(const char* operation, int result) {
    if (was_started_) {
        const dat::NoCancellation no_cancellation;
        ibv_qp_attr now{};
        ibv_qp_init_attr unused{};
        has_dropped_work_ = has_dropped_work_ ||
                            (ibv_query_qp(handle_, &now, IBV_QP_STATE, &unused) == 0 && now.qp_state != IBV_QPS_RTS);
    }
    return has_dropped_work_ ? Status::ok() : device_.port().refused(operation, result);
}

Status Qp::prepare_bind(const transport::Binding& binding, std::unique_ptr<transport::Mw>& spare) {
    if (binding.mr != nullptr && !static_cast<const Mr&>(*binding.mr).is_bindable())
        return fail(not_supported,
                    "%s cannot bind an RMR to memory that is mapped read-only: use the LMR's own RMR context",
                    device_.port().name());
    // A type 2 window is bound only once, and then replaced. Invalidating it instead would race
    // with the peer's doing so, and soft-RoCE in Linux 6.1 panics on a second invalidation.
    if (static_cast<Mw&>(*binding.mw).mw()->type == IBV_MW_TYPE_2) return pd_->alloc_mw(true, spare);
    return binding.mr == nullptr ? pd_->make_placeholder_mr() : Status::ok();
}

Status Qp::post_bind(const transport::Binding& binding, ibv_send_wr& work) {
    const dat::NoCancellation no_cancellation;
    auto& mw = static_cast<Mw&>(*binding.mw);
    ibv_mw_bind_info info{};
    if (binding.mr != nullptr) {
        info = {static_cast<Mr*>(binding.mr)->mr(), binding.address, binding.length,
                remote_access(binding.access) | (binding.zero_based ? IBV_ACCESS_ZERO_BASED : 0)};
    } else if (mw.mw()->type == IBV_MW_TYPE_1) {
        // An unbind needs no region, but drivers read its key, or their own fields behind the ibv_mr.
        info.mr = pd_->placeholder_mr();
    }
    if (mw.mw()->type == IBV_MW_TYPE_1) {
        ibv_mw_bind bind{work.wr_id, work.send_flags, info};
        const int result = ibv_bind_mw(qp(), mw.mw(), &bind);
        return result == 0 ? Status::ok() : on_post_error("ibv_bind_mw", result);
    }

    auto& fresh = static_cast<Mw&>(*binding.spare);
    work.imm_data = 0;  // Soft-RoCE refuses a bind that has any.
    work.bind_mw = {fresh.mw(), ibv_inc_rkey(fresh.key()), info};
    if (binding.mr == nullptr) {
        // There is nothing to bind, and an empty write brings the completion in its turn.
        work.opcode = IBV_WR_RDMA_WRITE;
        work.wr.rdma = {};
    }
    ibv_send_wr* refused = nullptr;
    if (const int result = ibv_post_send(qp(), &work, &refused); result != 0) {
        return on_post_error(opcodes[static_cast<size_t>(Operation::bind)].failure, result);
    }
    if (binding.mr != nullptr) fresh.mw()->rkey = work.bind_mw.rkey;
    mw.swap(fresh);
    return Status::ok();
}

}  // namespace dapl::openib
