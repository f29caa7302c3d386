// Owns a verbs queue pair. This is the one data path of all three connection managers.
// Posts come under the lock of its EP, and the other calls under the adapter's.
#pragma once

#include "providers/openib/memory.h"

namespace dapl::openib {

/// What two sides have agreed for a connection that rdma_cm has no part in.
struct Path {
    transport::Route route{};
    uint32_t remote_number{};
    ibv_mtu mtu{};
    uint8_t reads_in{};
    uint8_t reads_out{};
};

struct Opcode {
    ibv_wr_opcode value;
    bool carries_data;
    const char* failure;
};

/// Indexed by Operation.
inline constexpr std::array<Opcode, 9> opcodes{{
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

/// Indexed by DAT_COMPLETION_FLAGS.
inline constexpr auto send_flags = [] {
    std::array<uint8_t, 16> table{};
    for (unsigned flags = 0; flags < table.size(); ++flags) {
        table[flags] = ((flags & DAT_COMPLETION_SUPPRESS_FLAG) == 0 ? IBV_SEND_SIGNALED : 0) |
                       ((flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0 ? IBV_SEND_SOLICITED : 0) |
                       ((flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0 ? IBV_SEND_FENCE : 0);
    }
    return table;
}();

class Qp final : public transport::Qp {
public:
    /// The verbs QP, and all that cannot be destroyed before it.
    struct Handles {
        std::shared_ptr<ibv_pd> pd;
        std::shared_ptr<ibv_srq> srq;
        std::shared_ptr<Cq::Reservation> request_room;
        std::shared_ptr<Cq::Reservation> receive_room;
        OwnedQp qp;
    };

    explicit Qp(Device& device) : device_{device} {}
    ~Qp() override;
    Status open(const transport::QpAttr& setup);

    [[nodiscard]] ibv_qp* qp() const { return handle_; }
    /// For as long as its destruction would block.
    [[nodiscard]] std::shared_ptr<Handles> share() const { return handles_; }
    [[nodiscard]] bool is_datagram() const { return handle_->qp_type == IBV_QPT_UD; }
    Status modify(ibv_qp_attr& attributes, int mask);
    Status connect(const Path& path);
    /// Says that iWARP's connection manager has started it, and may stop it unasked.
    void note_started() { was_started_ = true; }
    /// Makes a stopped datagram QP work again, with its number and without its work.
    Status restart();

    Status prepare_bind(const transport::Binding& binding, std::unique_ptr<transport::Mw>& spare) override;
    Status post(const transport::Request& request) override;
    Status post_receive(transport::WorkId id, transport::Segments segments) override {
        const int result = submit_receive(device_, id, segments, post_receive_);
        return result == 0 ? Status::ok() : on_post_error("ibv_post_recv", result);
    }
    Status post_marker(transport::WorkId id) override;
    Status post_probe(transport::WorkId id) override { return has_probe_slot_ ? post_marker(id) : not_supported; }
    void stop() override;
    [[nodiscard]] bool reports_flushes() const override { return !has_dropped_work_; }
    [[nodiscard]] bool signals_every_request() const override { return order_ != nullptr; }
    bool may_hold_shared_receive() override;

private:
    Status reserve_completions(const transport::QpAttr& setup);
    Status create(const transport::QpAttr& setup);
    bool try_to_create(ibv_qp_init_attr& attributes);
    Status initialise();
    /// Makes one segment of the data of an inline request.
    [[gnu::cold, gnu::noinline]] Status post_gathered(transport::Request request);
    [[gnu::cold, gnu::noinline]] Status post_on_soft_iwarp(ibv_send_wr& work, uint32_t length, const char* operation);
    Status post_bind(const transport::Binding& binding, ibv_send_wr& work);
    [[gnu::cold, gnu::noinline]] Status on_post_error(const char* operation, int result);

    Device& device_;
    Pd* pd_{};
    std::shared_ptr<Handles> handles_;
    ibv_qp* handle_{};
    PostCall<ibv_qp, ibv_send_wr> post_send_;
    PostCall<ibv_qp, ibv_recv_wr> post_receive_;
    uint32_t inline_limit_{};
    size_t max_inline_segments_ = SIZE_MAX;
    uint32_t max_read_segments_{};
    ibv_sge empty_read_segment_{};  ///< On iWARP, where a read names its local key even if nothing is read.
    std::shared_ptr<CompletionOrder> order_;
    uint16_t pkey_index_{};
    bool has_probe_slot_{};
    std::atomic<bool> was_started_{};
    std::atomic<bool> has_dropped_work_{};
    Clock::time_point stopped_at_;
};

inline Status Qp::post(const transport::Request& request) {
    using enum transport::Operation;
    const Opcode& opcode = opcodes[static_cast<size_t>(request.operation)];
    ibv_send_wr work;  // Only the fields that its opcode uses are set.
    work.wr_id = request.id;
    work.next = nullptr;
    work.sg_list = verbs_segments(request.segments);
    work.num_sge = static_cast<int>(request.segments.size());
    work.opcode = opcode.value;
    work.send_flags = send_flags[request.flags % send_flags.size()];
    // Inline data is copied now, and so would miss what the reads before a fence have yet to bring. A length of 0 wraps
    // round, and is not inline.
    if (opcode.carries_data && request.length - 1 < inline_limit_ && (work.send_flags & IBV_SEND_FENCE) == 0 &&
        !device_.zero_based_regions().have_existed()) {
        if (request.segments.size() > max_inline_segments_) [[unlikely]]
            return post_gathered(request);
        work.send_flags |= IBV_SEND_INLINE;
    }

    switch (request.operation) {
        case send: break;
        case send_invalidate: work.invalidate_rkey = request.rkey; break;
        case send_datagram:
            work.wr.ud = {static_cast<AddressHandle*>(request.destination)->ah(), request.rkey, datagram_qkey};
            break;
        case fetch_add:
        case compare_swap:
            work.wr.atomic = {request.remote_address, request.operand, request.swap, request.rkey};
            break;
        case bind: return post_bind(*request.binding, work);
        case read:
            // A read has its own limit, which is 1 on iWARP. siw would end the connection over it.
            if (request.segments.size() > max_read_segments_) return invalid_argument(2);
            if (request.segments.empty() && empty_read_segment_.addr != 0) {
                work.sg_list = &empty_read_segment_;
                work.num_sge = 1;
            }
            [[fallthrough]];
        default: work.wr.rdma = {request.remote_address, request.rkey}; work.imm_data = request.immediate;
    }
    if (order_) [[unlikely]]
        return post_on_soft_iwarp(work, request.length, opcode.failure);
    const int result = post_send_(work);
    return result == 0 ? Status::ok() : on_post_error(opcode.failure, result);
}

inline Qp& verbs_qp(const transport::Offer& offer) { return static_cast<Qp&>(offer.qp); }

}  // namespace dapl::openib
