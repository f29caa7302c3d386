// The one path from a consumer's triplets to a transport's post.
#pragma once

#include "dapl/support/status.h"
#include "dapl/transfer/segment_lengths.h"
#include "dat/common/segment_list.h"

namespace dapl {

/// The local memory of a post, as the consumer gave it.
struct Buffers {
    DAT_COUNT count{};
    const DAT_LMR_TRIPLET* triplets{};

    [[nodiscard]] transport::Segments segments() const { return {triplets, static_cast<uint32_t>(count)}; }
};

/// What a post may carry.
struct Limits {
    uint32_t segments{};
    uint32_t bytes = UINT32_MAX;
};

/// The length of buffers that a transport can take as they are: within the limits, with at least one
/// segment, and with no empty one. For any others it is 0.
inline uint32_t usual_length(Buffers buffers, const Limits& most) {
    if (static_cast<uint32_t>(buffers.count) - 1 >= most.segments || buffers.triplets == nullptr) return 0;
    const auto if_allowed = [&](uint64_t length) { return length <= most.bytes ? static_cast<uint32_t>(length) : 0; };
    if (buffers.count == 1) return if_allowed(buffers.triplets->segment_length);
    if (const uint32_t length = buffers.count == 16 ? length_of_sixteen(buffers.triplets) : 0; length > 0)
        return if_allowed(length);
    return if_allowed(length_of(buffers.segments()));
}

/// Checks the buffers against the queue's limits, and calls `post(segments, length)`. The segment
/// list, if one is needed, lives exactly as long as this call, however it ends.
template <class Post>
Status with_segments(Buffers buffers, Limits most, Post post) {
    if (const uint32_t length = usual_length(buffers, most); length > 0) return post(buffers.segments(), length);
    if (static_cast<uint32_t>(buffers.count) > most.segments) return invalid_argument(2);
    if (buffers.count > 0 && buffers.triplets == nullptr) return invalid_argument(3);

    const dat::SegmentList list{buffers.segments()};
    const uint64_t length = length_of(list.segments());
    if (length > most.bytes) return error(DAT_LENGTH_ERROR);
    return post(transport::Segments{list.segments()}, static_cast<uint32_t>(length));
}

}  // namespace dapl
