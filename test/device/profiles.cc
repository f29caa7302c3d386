// The cards of the test device. The makers' profiles follow rdma-core's providers/NAME and Linux's
// drivers/infiniband/hw/NAME. None has been compared with a card.
#include "test/device/profiles.h"

#include <algorithm>
#include <bit>

namespace test::device {
namespace {

constexpr uint32_t segment_size = 16;
constexpr unsigned both_windows = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;

uint32_t round_up(uint32_t size, uint32_t step) { return (size + step - 1) / step * step; }

size_t size_generic(ibv_qp_cap& capacity, ibv_qp_type /*type*/) {
    if (capacity.max_inline_data > 256) return 0;
    capacity.max_send_wr = std::bit_ceil(capacity.max_send_wr);
    capacity.max_recv_wr = std::bit_ceil(capacity.max_recv_wr);
    return size_t{64} * capacity.max_send_wr;
}

/// As hfi1 and qib do, it takes any request for inline data, and grants none.
size_t size_without_inline_data(ibv_qp_cap& capacity, ibv_qp_type type) {
    capacity.max_inline_data = 0;
    return size_generic(capacity, type);
}

/// A WQE's size is a power of two, and the queue keeps 2 KiB and one WQE free for the card's prefetch.
size_t size_mlx4(ibv_qp_cap& capacity, ibv_qp_type type) {
    if (capacity.max_inline_data > 1024) return 0;
    const uint32_t header = type == IBV_QPT_UD ? 64 : 32;
    const auto inline_headers = [](uint32_t size) { return 4 * ((size + 63) / 64); };
    const uint32_t inlined = capacity.max_inline_data + inline_headers(capacity.max_inline_data + header % 64);
    const uint32_t wqe = std::bit_ceil(std::max(header + std::max(inlined, segment_size * capacity.max_send_sge), 64U));
    const uint32_t spare = 2048 / wqe + 1;
    const uint32_t count = std::bit_ceil(capacity.max_send_wr + spare);
    capacity = {.max_send_wr = count - spare,
                .max_recv_wr = std::bit_ceil(capacity.max_recv_wr),
                .max_send_sge = (wqe - header) / segment_size,
                .max_recv_sge = std::bit_ceil(capacity.max_recv_sge),
                .max_inline_data = wqe - header - inline_headers(wqe - header)};
    return wqe <= 1024 ? size_t{count} * wqe : 0;
}

/// Every RC WQE has room for a bind. The whole queue is a power of two, of at most 32,768 blocks of 64 bytes.
size_t size_mlx5(ibv_qp_cap& capacity, ibv_qp_type type) {
    const uint32_t header = type == IBV_QPT_UD ? 64 : 192;
    const uint32_t inlined = capacity.max_inline_data != 0 ? round_up(4 + capacity.max_inline_data, 16) : 0;
    const uint32_t wqe = round_up(header + std::max(inlined, segment_size * capacity.max_send_sge), 64);
    const uint32_t bytes = std::bit_ceil(capacity.max_send_wr * wqe);
    capacity.max_send_wr = bytes / wqe;
    capacity.max_inline_data = wqe - header - 4;
    capacity.max_recv_wr = std::bit_ceil(capacity.max_recv_wr);
    capacity.max_recv_sge = std::bit_ceil(capacity.max_recv_sge);
    return wqe <= 1024 && bytes <= 32768 * 64 ? bytes : 0;
}

/// A WQE has up to five slots of 64 bytes, and no queue is shorter than 8.
size_t size_cxgb4(ibv_qp_cap& capacity, ibv_qp_type /*type*/) {
    constexpr uint32_t max_inline_data = 280;
    if (capacity.max_inline_data > max_inline_data) return 0;
    capacity.max_inline_data = max_inline_data;
    capacity.max_send_wr = std::max(capacity.max_send_wr, 7U);
    capacity.max_recv_wr = std::max(capacity.max_recv_wr, 7U);
    return size_t{320} * (capacity.max_send_wr + 1);
}

/// Every WQE has 128 bytes, of which 96 are for segments or inline data.
size_t size_bnxt_re(ibv_qp_cap& capacity, ibv_qp_type /*type*/) {
    return capacity.max_inline_data <= 96 ? size_t{128} * std::bit_ceil(capacity.max_send_wr + 129) : 0;
}

/// A WQE has up to 101 bytes of inline data, and is made of quanta of 32 bytes.
size_t size_irdma(ibv_qp_cap& capacity, ibv_qp_type /*type*/) {
    return capacity.max_inline_data <= 101 ? size_t{256} * std::bit_ceil(capacity.max_send_wr + 9) : 0;
}

/// It grants what is asked for, and no more.
size_t size_exactly(ibv_qp_cap& capacity, ibv_qp_type /*type*/) {
    return size_t{64} * std::max(capacity.max_send_wr, 1U);
}

constexpr Driver generic_infiniband{.vendor = 0x02C9,
                                    .capability_flags = both_windows | IBV_DEVICE_SRQ_RESIZE,
                                    .size_queues = size_generic,
                                    .has_private_mr = true};

/// It has the ways of soft-RoCE.
constexpr Driver generic_roce{.capability_flags = both_windows | IBV_DEVICE_SRQ_RESIZE,
                              .size_queues = size_without_inline_data,
                              .purges_completions = false,
                              .raises_last_wqe = false,
                              .requests_are_cancellation_points = true};

/// It has the ways of soft-iWARP, and no SRQs.
constexpr Driver generic_iwarp{.vendor = 0x626D74,
                               .transport = IBV_TRANSPORT_IWARP,
                               .largest_cq = 1 << 15,
                               .max_sge = 6,
                               .max_sge_rd = 1,
                               .max_srq = 0,
                               .max_mw = 0,
                               .size_queues = size_generic,
                               .has_atomics = false,
                               .allocates_windows = false,
                               .resizes_cq = false,
                               .has_immediate_data = false,
                               .sets_errno = false,
                               .purges_completions = false,
                               .refuses_empty_lists = true,
                               .connects_in_the_call = true};

constexpr Driver mlx4{.vendor = 0x02C9,
                      .max_qp_wr = 16351,
                      .max_cqe = (1 << 22) - 1,
                      .max_sge_rd = 30,
                      .capability_flags = both_windows | IBV_DEVICE_UD_IP_CSUM,
                      .size_queues = size_mlx4};

constexpr Driver mlx5{.vendor = 0x02C9,
                      .max_cqe = (1 << 22) - 1,
                      .max_sge = 30,
                      .max_sge_rd = 30,
                      .ack_delay = 16,
                      .capability_flags = both_windows | IBV_DEVICE_UD_IP_CSUM,
                      .size_queues = size_mlx5,
                      .has_private_mr = true,
                      .scatters_to_cqe = true};

constexpr Driver cxgb4{.vendor = 0x1425,
                       .transport = IBV_TRANSPORT_IWARP,
                       .max_qp_wr = 8190,
                       .max_cqe = 65518,
                       .max_sge = 4,
                       .max_sge_rd = 1,
                       .max_mw = 0,
                       .max_rd_atomic = 21,
                       .ack_delay = 0,
                       .capability_flags = IBV_DEVICE_MEM_WINDOW,
                       .size_queues = size_cxgb4,
                       .has_atomics = false,
                       .allocates_windows = false,
                       .resizes_cq = false,
                       .refuses_posts_in_error = true};

constexpr Driver bnxt_re{.vendor = 0x14E4,
                         .max_qp_wr = 65407,
                         .max_cqe = (1 << 20) - 1,
                         .max_sge = 6,
                         .max_sge_rd = 6,
                         .max_rd_atomic = 126,
                         .ack_delay = 16,
                         .capability_flags = both_windows,
                         .size_queues = size_bnxt_re,
                         .allocates_windows = false,
                         .resizes_cq = false,  // As under an older kernel.
                         .refused_resize_breaks_cq = true,
                         .sets_errno = false};

/// An E810 under rdma-core 43. It runs either RoCE v2 or iWARP.
constexpr Driver irdma(ibv_transport_type transport) {
    return {.vendor = 0x8086,
            .transport = transport,
            .max_qp_wr = 4063,
            .max_cqe = (1 << 20) - 2,
            .max_sge = 13,
            .max_sge_rd = 13,
            .max_srq = 0,
            .max_rd_atomic = 127,
            .capability_flags = both_windows,
            .size_queues = size_irdma,
            .has_atomics = false,
            .inlines_only_one_segment = true,
            .closes_later = true,
            .has_private_mr = true};
}
constexpr Driver irdma_roce = irdma(IBV_TRANSPORT_IB);
constexpr Driver irdma_iwarp = irdma(IBV_TRANSPORT_IWARP);

constexpr Driver efa{.vendor = 0x1D0F,
                     .transport = IBV_TRANSPORT_UNSPECIFIED,
                     .max_qp_wr = 4096,
                     .max_sge = 2,
                     .max_srq = 0,
                     .max_mw = 0,
                     .size_queues = size_exactly,
                     .has_atomics = false,
                     .allocates_windows = false,
                     .resizes_cq = false,
                     .has_rc = false};

constexpr Driver mana{.vendor = 0x1414,
                      .max_qp_wr = 16384,
                      .max_sge = 15,
                      .max_sge_rd = 15,
                      .max_srq = 0,
                      .max_mw = 0,
                      .size_queues = size_exactly,
                      .has_atomics = false,
                      .allocates_windows = false,
                      .resizes_cq = false,
                      .creates_address_handles = false,
                      .arms_for_solicited = false};

}  // namespace

std::span<const Profile> profiles() {
    constexpr ibv_gid_type ib = IBV_GID_TYPE_IB;
    constexpr ibv_gid_type v1 = IBV_GID_TYPE_ROCE_V1;
    constexpr ibv_gid_type v2 = IBV_GID_TYPE_ROCE_V2;
    static const auto& all = *new std::vector<Profile>{
        {"ib0", generic_infiniband, {{1, 7, {ib}}}},
        {"roce0", generic_roce, {{2, 0, {v2}}}},
        {"iwarp0", generic_iwarp, {{3, 0, {ib}}}},
        {"mlx4_0", mlx4, {{4, 0, {v1}}, {5, 0, {v1}}}},
        {"mlx5_0", mlx5, {{6, 0, {v1, v2}}}},
        {"mlx5_1", mlx5, {{7, 9, {ib}, IBV_QPF_GRH_REQUIRED}}},  // An SR-IOV function on InfiniBand.
        {"cxgb4_0", cxgb4, {{8, 0, {ib}}}},
        {"bnxt_re0", bnxt_re, {{9, 0, {v1, v2}}}},
        {"irdma0", irdma_roce, {{10, 0, {v2}}}},
        {"irdma1", irdma_iwarp, {{11, 0, {ib}}}},
        {"efa_0", efa, {{12, 0, {ib}}}},
        {"mana_0", mana, {{13, 0, {v2}}}},
        {"mlx4_1", mlx4, {{14, 11, {ib}}, {15, 12, {ib}}}},
    };
    return all;
}

}  // namespace test::device
