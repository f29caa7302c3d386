// The calls that take segments. They go through the same list as those of DAT 2.0.
#include "dat/common/boundary.h"
#include "dat/common/segment_list.h"
#include "dat/v1/translation.h"

namespace dat::v1_calls {

using v1::result_of;

namespace {

/// Far above what any adapter takes. It keeps a wild count from being used before the provider sees it.
constexpr uint64_t max_segments = 65536;

template <class Post>
DAT_RETURN with_segments(uint64_t count, const v1::DAT_LMR_TRIPLET* triplets, Post post) {
    if (count > max_segments) return result_of(invalid_argument(2));
    if (triplets == nullptr) return result_of(post(static_cast<DAT_COUNT>(count), nullptr));
    return result_of(without_exceptions([&] {
        const SegmentList list{std::span{triplets, static_cast<size_t>(count)}};
        if (!list.is_whole()) return v1::too_long;
        return post(static_cast<DAT_COUNT>(list.segments().size()), list.segments().data());
    }));
}

DAT_RETURN post_rdma(decltype(dat_ep_post_rdma_write)* post, DAT_EP_HANDLE ep, DAT_COUNT count,
                     const v1::DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie, const v1::DAT_RMR_TRIPLET* remote,
                     DAT_COMPLETION_FLAGS flags) {
    // As in DAT 2.0, the remote length is never read, and with no segments nor is the rest.
    if (count != 0 && remote == nullptr) return result_of(invalid_argument(5));
    const auto target =
        count != 0 ? DAT_RMR_TRIPLET{remote->target_address, 0, remote->rmr_context} : DAT_RMR_TRIPLET{};
    return with_segments(count, triplets, [&](DAT_COUNT size, DAT_LMR_TRIPLET* segments) {
        return post(ep, size, segments, cookie, &target, flags);
    });
}

}  // namespace

DAT_V1_CALL(ep_post_send, DAT_EP_HANDLE ep, DAT_COUNT count, v1::DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
            DAT_COMPLETION_FLAGS flags) {
    return with_segments(count, triplets, [&](DAT_COUNT size, DAT_LMR_TRIPLET* segments) {
        return dat_ep_post_send(ep, size, segments, cookie, flags);
    });
}

DAT_V1_CALL(ep_post_recv, DAT_EP_HANDLE ep, DAT_COUNT count, v1::DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
            DAT_COMPLETION_FLAGS flags) {
    return with_segments(count, triplets, [&](DAT_COUNT size, DAT_LMR_TRIPLET* segments) {
        return dat_ep_post_recv(ep, size, segments, cookie, flags);
    });
}

DAT_V1_CALL(ep_post_rdma_read, DAT_EP_HANDLE ep, DAT_COUNT count, v1::DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
            const v1::DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    return post_rdma(dat_ep_post_rdma_read, ep, count, triplets, cookie, remote, flags);
}

DAT_V1_CALL(ep_post_rdma_write, DAT_EP_HANDLE ep, DAT_COUNT count, v1::DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
            const v1::DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    return post_rdma(dat_ep_post_rdma_write, ep, count, triplets, cookie, remote, flags);
}

DAT_V1_CALL(srq_post_recv, DAT_SRQ_HANDLE srq, DAT_COUNT count, v1::DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie) {
    return with_segments(count, triplets, [&](DAT_COUNT size, DAT_LMR_TRIPLET* segments) {
        return dat_srq_post_recv(srq, size, segments, cookie);
    });
}

// Memory is coherent, and no provider reads the segments of these two.

DAT_V1_CALL(lmr_sync_rdma_read, DAT_IA_HANDLE ia, const v1::DAT_LMR_TRIPLET* /*triplets*/, DAT_VLEN /*count*/) {
    return result_of(dat_lmr_sync_rdma_read(ia, nullptr, 0));
}

DAT_V1_CALL(lmr_sync_rdma_write, DAT_IA_HANDLE ia, const v1::DAT_LMR_TRIPLET* /*triplets*/, DAT_VLEN /*count*/) {
    return result_of(dat_lmr_sync_rdma_write(ia, nullptr, 0));
}

}  // namespace dat::v1_calls
