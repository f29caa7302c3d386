// The one path from a consumer's triplets to a transport's post.
#pragma once

#include "dapl/support/status.h"
#include "dapl/transport/work.h"
#include "dat/common/segment_list.h"

namespace dapl {

/// The local memory of a post, as the consumer gave it.
struct Buffers {
    DAT_COUNT count{};
    const DAT_LMR_TRIPLET* triplets{};
};

/// Checks the buffers against the queue's limits, and calls `post(segments, length)`. The segment
/// list lives exactly as long as this call, however it ends.
template <class Post>
[[gnu::always_inline]] inline Status with_segments(Buffers buffers, uint32_t most_segments, uint32_t most_bytes,
                                                   Post post) {
    if (static_cast<uint32_t>(buffers.count) > most_segments) return invalid_argument(2);
    if (buffers.count > 0 && buffers.triplets == nullptr) return invalid_argument(3);

    const dat::SegmentList list{std::span{buffers.triplets, static_cast<size_t>(buffers.count)}};
    if (list.length() > most_bytes) return error(DAT_LENGTH_ERROR);
    return post(transport::Segments{list.segments()}, static_cast<uint32_t>(list.length()));
}

}  // namespace dapl
