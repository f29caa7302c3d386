#include "providers/openib/queue_pair.h"

#include "dat/common/boundary.h"

namespace dapl::openib {
namespace {

using transport::Operation;

struct Opcode {
    ibv_wr_opcode value;
    bool carries_data;
    const char* failure;
};

/// Indexed by Operation.
constexpr std::array<Opcode, 9> opcodes{{
    {IBV_WR_SEND, true, "ibv_post_send (send)"},
    {IBV_WR_SEND_WITH_INV, true, "ibv_post_send (send with invalidate)"},
    {IBV_WR_SEND, true, "ibv_post_send (datagram)"},
    {IBV_WR_RDMA_WRITE, true, "ibv_post_send (RDMA write)"},
    {IBV_WR_RDMA_WRITE_WITH_IMM, true, "ibv_post_send (RDMA write with immediate data)"},
    {IBV_WR_RDMA_READ, false, "ibv_post_send (RDMA read)"},
    {IBV_WR_ATOMIC_FETCH_AND_ADD, false, "ibv_post_send (fetch-and-add)"},
    {IBV_WR_ATOMIC_CMP_AND_SWP, false, "ibv_post_send (compare-and-swap)"},
    {IBV_WR_BIND_MW, false, "ibv_post_send (RMR bind)"},
}};

}  // namespace

Status QueuePair::open(const transport::QueuePairSetup& setup) {
    DAPL_TRY(create(setup));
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

Status QueuePair::post(const transport::Request& request) {
    const Opcode& opcode = opcodes[static_cast<size_t>(request.operation)];
    ibv_send_wr work;  // Only the fields that its opcode uses are set.
    work.wr_id = request.id;
    work.next = nullptr;
    work.sg_list = verbs_segments(request.segments);
    work.num_sge = static_cast<int>(request.segments.size());
    work.opcode = opcode.value;
    work.send_flags = (request.signalled ? IBV_SEND_SIGNALED : 0) | (request.solicited ? IBV_SEND_SOLICITED : 0) |
                      (request.fenced ? IBV_SEND_FENCE : 0);
    if (opcode.carries_data && request.length - 1 < std::min(inline_limit_, device_.inline_limit()))
        work.send_flags |= IBV_SEND_INLINE;
    work.imm_data = request.immediate;

    // Software devices post with write(), which is a cancellation point.
    const dat::NoCancellation no_cancellation;
    switch (request.operation) {
        case Operation::send_invalidate: work.invalidate_rkey = request.remote_key; break;
        case Operation::send_datagram:
            work.wr.ud = {static_cast<AddressHandle*>(request.destination)->ah(), request.remote_key, datagram_qkey};
            break;
        case Operation::fetch_add:
        case Operation::compare_swap:
            work.wr.atomic = {request.remote_address, request.operand, request.swap, request.remote_key};
            break;
        case Operation::bind: return post_bind(*request.binding, work);
        default: work.wr.rdma = {request.remote_address, request.remote_key};
    }
    ibv_send_wr* refused = nullptr;
    const int result = ibv_post_send(qp(), &work, &refused);
    return result == 0 ? Status::ok() : device_.port().refused(opcode.failure, result);
}

Status QueuePair::post_bind(const transport::Binding& binding, ibv_send_wr& work) {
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

Status QueuePair::post_receive(transport::WorkId id, transport::Segments segments) {
    ibv_recv_wr work = verbs_receive(id, segments);
    ibv_recv_wr* refused = nullptr;
    const dat::NoCancellation no_cancellation;
    const int result = ibv_post_recv(qp(), &work, &refused);
    return result == 0 ? Status::ok() : device_.port().refused("ibv_post_recv", result);
}

}  // namespace dapl::openib
