#include "providers/openib/completion_queue.h"

namespace dapl::openib {
namespace {

using transport::Arrival;

DAT_DTO_COMPLETION_STATUS status_of(ibv_wc_status status) {
    switch (status) {
        case IBV_WC_SUCCESS: return DAT_DTO_SUCCESS;
        case IBV_WC_WR_FLUSH_ERR: return DAT_DTO_ERR_FLUSHED;
        case IBV_WC_LOC_LEN_ERR: return DAT_DTO_ERR_LOCAL_LENGTH;
        case IBV_WC_LOC_QP_OP_ERR:
        case IBV_WC_LOC_EEC_OP_ERR: return DAT_DTO_ERR_LOCAL_EP;
        case IBV_WC_LOC_PROT_ERR:
        case IBV_WC_LOC_ACCESS_ERR: return DAT_DTO_ERR_LOCAL_PROTECTION;
        case IBV_WC_MW_BIND_ERR: return DAT_RMR_OPERATION_FAILED;
        case IBV_WC_BAD_RESP_ERR: return DAT_DTO_ERR_BAD_RESPONSE;
        case IBV_WC_REM_ACCESS_ERR: return DAT_DTO_ERR_REMOTE_ACCESS;
        case IBV_WC_REM_INV_REQ_ERR:
        case IBV_WC_REM_OP_ERR: return DAT_DTO_ERR_REMOTE_RESPONDER;
        case IBV_WC_RNR_RETRY_EXC_ERR: return DAT_DTO_ERR_RECEIVER_NOT_READY;
        default: return DAT_DTO_ERR_TRANSPORT;
    }
}

}  // namespace

transport::Completion CompletionQueue::completion_of(const ibv_wc& entry) const {
    transport::Completion completion{entry.wr_id, status_of(entry.status), entry.qp_num, entry.byte_len};
    if (entry.status != IBV_WC_SUCCESS || (entry.wc_flags & unusual_flags_) == 0) return completion;
    completion.immediate = entry.imm_data;
    completion.arrival =
        entry.opcode == IBV_WC_RECV_RDMA_WITH_IMM ? Arrival::write_immediate : Arrival::message_immediate;
    if ((entry.wc_flags & unusual_flags_ & ~IBV_WC_WITH_IMM) != 0) completion.arrival = Arrival::message_invalidate;
    return completion;
}

/// An overrun destroys a queue, so there is some room for what consumers forget: flushes, and the
/// core's markers.
int CompletionQueue::size_for(uint32_t length) const {
    return static_cast<int>(std::min<int64_t>(length + 64L, port_.device().max_cqe));
}

Status CompletionQueue::open(void* owner, uint32_t length) {
    // Soft-RoCE passes on the kernel's bit for an invalidation, which here means a good checksum.
    constexpr unsigned checksums = IBV_DEVICE_UD_IP_CSUM | IBV_DEVICE_RC_IP_CSUM | IBV_DEVICE_RAW_IP_CSUM;
    if ((port_.device().device_cap_flags & checksums) == 0) unusual_flags_ |= IBV_WC_IP_CSUM_OK;

    channel_.reset(ibv_create_comp_channel(port_.context()));
    if (!channel_) return port_.failed("ibv_create_comp_channel", errno, DAT_RESOURCE_TEVD);
    DAPL_TRY(make_nonblocking(channel_->fd, port_.name()));
    cq_.reset(ibv_create_cq(port_.context(), size_for(length), owner, channel_.get(), 0));
    return cq_ ? Status::ok() : port_.failed("ibv_create_cq", errno, DAT_RESOURCE_TEVD);
}

void CompletionQueue::deliver_from_taken() {
    host_.complete(completion_of(taken_));
    while (poll()) {}
}

bool CompletionQueue::poll() {
    std::array<ibv_wc, 16> entries;
    const int count = ibv_poll_cq(cq(), entries.size(), entries.data());
    for (int index = 0; index < count; ++index) host_.complete(completion_of(entries[index]));
    return count == entries.size();
}

Status CompletionQueue::resize(uint32_t length) {
    return size_for(length) <= cq_->cqe ? Status::ok()
                                        : port_.check("ibv_resize_cq", ibv_resize_cq(cq(), size_for(length)));
}

Status CompletionQueue::arm(bool solicited_only) {
    const int result = is_gone_ ? 0 : ibv_req_notify_cq(cq(), solicited_only ? 1 : 0);
    is_gone_ = is_gone_ || result == EIO;
    return is_gone_ ? Status::ok() : port_.check("ibv_req_notify_cq", result);
}

bool CompletionQueue::acknowledge() {
    ibv_cq* fired = nullptr;
    void* owner = nullptr;
    if (ibv_get_cq_event(channel_.get(), &fired, &owner) != 0) {
        is_gone_ = is_gone_ || errno == EIO;
        return false;
    }
    ibv_ack_cq_events(fired, 1);
    return true;
}

}  // namespace dapl::openib
