#include "providers/openib/completion_queue.h"

#include <bit>
#include <mutex>
#include <utility>

namespace dapl::openib {

namespace {

using transport::Completion;
static_assert(sizeof(Completion) == sizeof(ibv_wc) && offsetof(Completion, status) == offsetof(ibv_wc, status) &&
              offsetof(Completion, vendor_error) == offsetof(ibv_wc, vendor_err) &&
              offsetof(Completion, length) == offsetof(ibv_wc, byte_len) &&
              offsetof(Completion, immediate) == offsetof(ibv_wc, imm_data) &&
              offsetof(Completion, qp_num) == offsetof(ibv_wc, qp_num) &&
              offsetof(Completion, for_verbs) + sizeof(uint32_t) == offsetof(ibv_wc, wc_flags) &&
              int{DAT_DTO_SUCCESS} == int{IBV_WC_SUCCESS});

DAT_DTO_COMPLETION_STATUS status_of(ibv_wc_status status) {
    switch (status) {
        case IBV_WC_WR_FLUSH_ERR: return DAT_DTO_ERR_FLUSHED;
        case IBV_WC_LOC_LEN_ERR: return DAT_DTO_ERR_LOCAL_LENGTH;
        case IBV_WC_LOC_QP_OP_ERR: return DAT_DTO_ERR_LOCAL_EP;
        case IBV_WC_LOC_PROT_ERR:
        case IBV_WC_LOC_RDD_VIOL_ERR:
        case IBV_WC_LOC_ACCESS_ERR: return DAT_DTO_ERR_LOCAL_PROTECTION;
        case IBV_WC_MW_BIND_ERR: return DAT_RMR_OPERATION_FAILED;
        case IBV_WC_BAD_RESP_ERR: return DAT_DTO_ERR_BAD_RESPONSE;
        case IBV_WC_REM_ACCESS_ERR: return DAT_DTO_ERR_REMOTE_ACCESS;
        case IBV_WC_REM_INV_REQ_ERR:
        case IBV_WC_REM_INV_RD_REQ_ERR:
        case IBV_WC_REM_ABORT_ERR:
        case IBV_WC_REM_OP_ERR: return DAT_DTO_ERR_REMOTE_RESPONDER;
        case IBV_WC_RESP_TIMEOUT_ERR:
        case IBV_WC_RNR_RETRY_EXC_ERR: return DAT_DTO_ERR_RECEIVER_NOT_READY;
        default: return DAT_DTO_ERR_TRANSPORT;
    }
}

}  // namespace

void Cq::translate(Completion& completion) const {
    using enum transport::Arrival;
    const auto entry = std::bit_cast<ibv_wc>(completion);
    if (entry.status != IBV_WC_SUCCESS) [[unlikely]]
        completion.status = status_of(entry.status);
    completion.arrival = entry.opcode == IBV_WC_RECV_RDMA_WITH_IMM ? write_immediate : message_immediate;
    if ((entry.wc_flags & imm_or_inv_flags_) != IBV_WC_WITH_IMM) completion.arrival = message_invalidate;
    completion.solicited = false;
}

/// One verbs CQ.
struct Cq::Ring {
    std::shared_ptr<ibv_comp_channel> channel;
    OwnedCq cq;
    uint64_t reserved{};
    bool is_drained{};  ///< Its QPs have gone, and it has been found empty since.
    std::map<const ibv_srq*, std::weak_ptr<Reservation>> for_srq;
};

Cq::Reservation::Reservation(std::shared_ptr<Ring> ring, uint32_t entries) : ring_{std::move(ring)}, entries_{entries} {
    ring_->reserved += entries_;
}

Cq::Reservation::~Reservation() { ring_->reserved -= entries_; }

ibv_cq* Cq::Reservation::cq() const { return ring_->cq.get(); }

Cq::~Cq() {
    // A CQ may outlive its EVD, and must not name that in an event.
    for (const auto& ring : rings_) ring->cq->cq_context = nullptr;
}

/// An overrun destroys a queue, so there is some room for what consumers forget: flushes, and the
/// core's markers.
int Cq::size_for(uint64_t length) const {
    return static_cast<int>(std::min<uint64_t>(length + 64, port_.device().max_cqe));
}

Status Cq::open(void* owner, uint32_t length) {
    // Soft-RoCE passes on the kernel's bit for an invalidation, which here means a good checksum.
    constexpr unsigned checksums = IBV_DEVICE_UD_IP_CSUM | IBV_DEVICE_RC_IP_CSUM | IBV_DEVICE_RAW_IP_CSUM;
    if ((port_.device().device_cap_flags & checksums) == 0) imm_or_inv_flags_ |= IBV_WC_IP_CSUM_OK;

    owner_ = owner;
    if (port_.is_soft_iwarp()) order_ = std::make_shared<CompletionOrder>();
    const StandardStreamsPlug plug;
    OwnedChannel channel;
    DAPL_TRY(port_.create(channel, "ibv_create_comp_channel", DAT_RESOURCE_TEVD,
                          [&] { return ibv_create_comp_channel(port_.context()); }));
    channel_ = std::move(channel);
    DAPL_TRY(make_nonblocking(channel_->fd, port_.name()));

    // The EVD is as long as the reference's, which is whatever the device makes of the length.
    DAPL_TRY(add_ring(static_cast<int>(length)));
    const int granted = rings_.back()->cq->cqe;
    length_ = std::min(granted, port_.device().max_cqe);
    if (granted >= size_for(length)) return Status::ok();
    rings_.clear();
    return add_ring(std::max(size_for(length), static_cast<int>(length_)));
}

Status Cq::add_ring(int size) {
    auto ring = std::make_shared<Ring>();
    ring->channel = channel_;
    DAPL_TRY(port_.create(ring->cq, "ibv_create_cq", DAT_RESOURCE_TEVD,
                          [&] { return ibv_create_cq(port_.context(), size, owner_, channel_.get(), 0); }));
    const std::scoped_lock lock{rings_lock_};
    DAPL_TRY(arm(ring->cq.get()));  // A waiter may be asleep on the channel.
    rings_.push_back(std::move(ring));
    only_cq_ = rings_.size() == 1 && !order_ ? rings_.back()->cq.get() : nullptr;
    return Status::ok();
}

Status Cq::reserve(uint32_t depth, const ibv_srq* srq, std::shared_ptr<Reservation>& reservation) {
    auto& shared = rings_.back()->for_srq;
    std::erase_if(shared, [](const auto& each) { return each.second.expired(); });
    if (const auto found = shared.find(srq); found != shared.end()) {
        reservation = found->second.lock();
        return Status::ok();
    }

    const Ring& newest = *rings_.back();
    if (!port_.abilities().resizes_cq && std::cmp_greater(newest.reserved + depth, newest.cq->cqe)) {
        // The room doubles, so that a poll has few CQs to look at.
        uint64_t reserved = 0;
        for (const auto& ring : rings_) reserved += ring->reserved;
        DAPL_TRY(add_ring(size_for(std::max<uint64_t>(reserved + depth, length_))));
    }
    reservation = std::make_shared<Reservation>(rings_.back(), depth);
    if (srq != nullptr) rings_.back()->for_srq[srq] = reservation;
    return Status::ok();
}

int Cq::poll_slowly(int wanted, ibv_wc* entries) {
    if (!order_) return poll_each(wanted, entries);
    for (int count = 0;;) {
        count += order_->give_back(wanted - count, entries + count);
        if (count == wanted || poll_each(1, entries + count) == 0) return count;
        if (!order_->takes(entries[count])) ++count;
    }
}

int Cq::poll_each(int wanted, ibv_wc* entries) {
    const std::scoped_lock lock{rings_lock_};
    int count = 0;
    // Each poll starts behind the CQ that filled the last, so that busy EPs do not starve those of another CQ.
    for (size_t polled = 0; polled < rings_.size(); ++polled) {
        last_polled_ = (last_polled_ + 1) % rings_.size();
        const auto& ring = rings_[last_polled_];
        const bool is_unused = ring != rings_.back() && ring.use_count() == 1;
        count += std::max(ibv_poll_cq(ring->cq.get(), wanted - count, entries + count), 0);
        if (count == wanted) break;
        if (is_unused && !std::exchange(ring->is_drained, true)) retiring_.start();
    }
    return count;
}

void Cq::retire_rings() {
    const std::scoped_lock lock{rings_lock_};
    for (size_t index = rings_.size(); index-- > 0;) {
        if (!rings_[index]->is_drained) continue;
        std::shared_ptr<Ring> retired = std::move(rings_[index]);
        rings_.erase(rings_.begin() + static_cast<ptrdiff_t>(index));
        if (rings_.size() == 1 && !order_) only_cq_ = rings_.back()->cq.get();
        const auto polls_go_on = let_go_of(rings_lock_);
        retired.reset();
    }
}

Status Cq::resize(uint32_t length) {
    ibv_cq* cq = rings_.back()->cq.get();
    if (port_.abilities().resizes_cq && size_for(length) > cq->cqe)
        DAPL_TRY(port_.check("ibv_resize_cq", ibv_resize_cq(cq, size_for(length))));
    length_ = length;
    return Status::ok();
}

Status Cq::arm(ibv_cq* cq) {
    if (!armed_for_solicited_only_ || is_gone_) return Status::ok();
    const int result = ibv_req_notify_cq(cq, *armed_for_solicited_only_ ? 1 : 0);
    is_gone_ = result == EIO;
    return is_gone_ ? Status::ok() : port_.check("ibv_req_notify_cq", result);
}

Status Cq::arm(bool solicited_only) {
    const std::scoped_lock lock{rings_lock_};
    armed_for_solicited_only_ = solicited_only;
    for (const auto& ring : rings_) DAPL_TRY(arm(ring->cq.get()));
    return Status::ok();
}

bool Cq::acknowledge() {
    ibv_cq* fired = nullptr;
    void* owner = nullptr;
    if (ibv_get_cq_event(channel_.get(), &fired, &owner) != 0) {
        if (errno == EIO) is_gone_ = true;
        return false;
    }
    ibv_ack_cq_events(fired, 1);
    return true;
}

}  // namespace dapl::openib
