#include "providers/openib/queue_pair.h"

#include "dat/common/boundary.h"

namespace dapl::openib {
namespace {

using transport::Operation;

template <class Work, auto Post>
int without_cancellation(ibv_qp* qp, Work* work, Work** refused) {
    const dat::NoCancellation no_cancellation;
    return Post(qp, work, refused);
}

}  // namespace

Status QueuePair::open(const transport::QueuePairSetup& setup) {
    DAPL_TRY(create(setup));
    const bool is_direct = !device_.port().posts_may_be_cancelled();
    post_send_ = is_direct ? qp_->context->ops.post_send : &without_cancellation<ibv_send_wr, ibv_post_send>;
    post_receive_ = is_direct ? qp_->context->ops.post_recv : &without_cancellation<ibv_recv_wr, ibv_post_recv>;
    return initialise();
}

Status QueuePair::create(const transport::QueuePairSetup& setup) {
    const auto find_cq = [&](transport::CompletionQueue* queue, ibv_cq*& cq) {
        if (queue == nullptr) return device_.unused_completion_queue(cq);
        cq = static_cast<CompletionQueue*>(queue)->cq();
        return Status::ok();
    };
    ibv_qp_init_attr attributes{};
    DAPL_TRY(find_cq(setup.request_completions, attributes.send_cq));
    DAPL_TRY(find_cq(setup.receive_completions, attributes.recv_cq));
    attributes.qp_context = setup.owner;
    attributes.qp_type = setup.is_datagram ? IBV_QPT_UD : IBV_QPT_RC;
    if (setup.shared_queue != nullptr) attributes.srq = static_cast<SharedQueue*>(setup.shared_queue)->srq();

    // Devices do not say how much inline data they take, other than by refusing.
    for (const uint32_t inline_limit : {device_.inline_limit(), 0U}) {
        inline_limit_ = inline_limit;
        attributes.cap = {setup.requests.depth, setup.receives.depth, setup.requests.segments, setup.receives.segments,
                          inline_limit};
        qp_.reset(ibv_create_qp(static_cast<Zone*>(setup.zone)->pd(), &attributes));
        if (qp_ || errno != EINVAL) break;
    }
    if (!qp_) return device_.port().failed("ibv_create_qp", errno, DAT_RESOURCE_TEP);
    const auto most = static_cast<uint32_t>(device_.port().device().max_sge);
    describe(qp_->qp_num, std::min(attributes.cap.max_send_sge, most), std::min(attributes.cap.max_recv_sge, most));
    return Status::ok();
}

Status QueuePair::modify(ibv_qp_attr& attributes, int mask) {
    return device_.port().check("ibv_modify_qp", ibv_modify_qp(qp(), &attributes, mask));
}

Status QueuePair::initialise() {
    const Port& port = device_.port();
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_INIT;
    attributes.port_num = port.number();
    attributes.pkey_index = port.pkey_index();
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

Status QueuePair::connect(const Path& path) {
    const PathSettings& settings = device_.port().settings();
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_RTR;
    attributes.ah_attr = device_.port().address_vector(path.route);
    attributes.path_mtu = path.mtu;
    attributes.dest_qp_num = path.remote_number;
    attributes.rq_psn = attributes.sq_psn = first_psn;
    attributes.max_dest_rd_atomic = path.reads_in;
    attributes.min_rnr_timer = settings.rnr_timer;
    DAPL_TRY(modify(attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));

    attributes.qp_state = IBV_QPS_RTS;
    attributes.timeout = settings.ack_timer;
    attributes.retry_cnt = settings.ack_retry;
    attributes.rnr_retry = settings.rnr_retry;
    attributes.max_rd_atomic = path.reads_out;
    return modify(attributes, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                  IBV_QP_MAX_QP_RD_ATOMIC);
}

void QueuePair::stop() {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_ERR;
    ibv_modify_qp(qp(), &attributes, IBV_QP_STATE);  // It fails only where the device has gone.
}

Status QueuePair::post_bind(const transport::Binding& binding, ibv_send_wr& work) {
    const dat::NoCancellation no_cancellation;
    auto& window = static_cast<Window&>(*binding.window);
    // An unbind needs no region, but soft-RoCE reads its key all the same.
    ibv_mr no_region{};
    no_region.pd = window.mw()->pd;
    ibv_mw_bind_info info{&no_region, 0, 0, 0};
    if (binding.region != nullptr) {
        info = {static_cast<Region*>(binding.region)->mr(), binding.address, binding.length,
                remote_access(binding.rights) | (binding.zero_based ? IBV_ACCESS_ZERO_BASED : 0)};
    }
    if (window.mw()->type == IBV_MW_TYPE_1) {
        ibv_mw_bind bind{work.wr_id, work.send_flags, info};
        const int result = ibv_bind_mw(qp(), window.mw(), &bind);
        return result == 0 ? Status::ok() : device_.port().refused("ibv_bind_mw", result);
    }

    // A type 2 window is bound only once, and then replaced. Invalidating it instead would race
    // with the peer's doing so, and soft-RoCE in Linux 6.1 panics on a second invalidation.
    Window fresh;
    DAPL_TRY(fresh.open(device_.port(), window.mw()->pd, IBV_MW_TYPE_2));
    work.imm_data = 0;  // Soft-RoCE refuses a bind that has any.
    work.bind_mw = {fresh.mw(), ibv_inc_rkey(fresh.key()), info};
    if (binding.region == nullptr) {
        // There is nothing to bind, and an empty write brings the completion in its turn.
        work.opcode = IBV_WR_RDMA_WRITE;
        work.wr.rdma = {};
    }
    ibv_send_wr* refused = nullptr;
    if (const int result = ibv_post_send(qp(), &work, &refused); result != 0) {
        return device_.port().refused(opcodes[static_cast<size_t>(Operation::bind)].failure, result);
    }
    if (binding.region != nullptr) fresh.mw()->rkey = work.bind_mw.rkey;
    window.swap(fresh);
    return Status::ok();
}

}  // namespace dapl::openib
