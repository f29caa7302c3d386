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

    [[nodiscard]] transport::Segments segments() const { return {triplets, static_cast<uint32_t>(count)}; }
};

/// An empty segment counts as 4 GiB, so that one comparison finds those too.
inline uint64_t length_of(transport::Segments segments) {
    const auto less_one = [](const transport::Segment& each) { return uint64_t{each.segment_length - 1U}; };
    uint64_t sum = segments.size();
    if (sum == 1) return less_one(segments[0]) + 1;
    // Most of a long list takes no loop.
    if (constexpr size_t run = 16; segments.size() >= run) {
#pragma GCC unroll 16
        for (size_t index = 0; index < run; ++index) sum += less_one(segments[index]);
        segments = segments.subspan(run);
    }
    for (const transport::Segment& each : segments) sum += less_one(each);
    return sum;
}

/// The length of buffers that a transport can take as they are: 1 to `most_segments`, none of them
/// empty. For any others it is above 4 GiB.
inline uint64_t usual_length(Buffers buffers, uint32_t most_segments) {
    const auto count = static_cast<uint32_t>(buffers.count);
    return count - 1 < most_segments && buffers.triplets != nullptr ? length_of({buffers.triplets, count}) : UINT64_MAX;
}

/// Checks the buffers against the queue's limits, and calls `post(segments, length)`. The segment
/// list, if one is needed, lives exactly as long as this call, however it ends.
template <class Post>
Status with_segments(Buffers buffers, uint32_t most_segments, uint32_t most_bytes, Post post) {
    if (const uint64_t length = usual_length(buffers, most_segments); length <= most_bytes)
        return post(buffers.segments(), static_cast<uint32_t>(length));
    if (static_cast<uint32_t>(buffers.count) > most_segments) return invalid_argument(2);
    if (buffers.count > 0 && buffers.triplets == nullptr) return invalid_argument(3);

    const dat::SegmentList list{buffers.segments()};
    const uint64_t length = length_of(list.segments());
    if (length > most_bytes) return error(DAT_LENGTH_ERROR);
    return post(transport::Segments{list.segments()}, static_cast<uint32_t>(length));
}

}  // namespace dapl
