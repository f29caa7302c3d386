// How the segments of every post are checked, whatever its kind.
#pragma once

#include "dapl/support/status.h"
#include "dapl/transport/work.h"
#include "dat/common/segment_list.h"

namespace dapl {

using transport::Cookie;

/// The local memory of a post, as the consumer gave it.
struct Buffers {
    int64_t count{};
    const DAT_LMR_TRIPLET* triplets{};
};

/// What a post may carry.
struct Limits {
    uint64_t segments{};
    uint64_t bytes = UINT32_MAX;
};

/// What a transport gets.
struct CheckedSegments {
    transport::Segments segments;
    uint32_t length{};
};

/// They are the consumer's own, unless one is empty. `spare` then has the others, and so must live as long as the post.
inline DAT_RETURN check_segments(Buffers buffers, const Limits& max, dat::SegmentList& spare,
                                 CheckedSegments& checked) {
    if (static_cast<uint64_t>(buffers.count) > max.segments) [[unlikely]]
        return invalid_argument(2);
    if (buffers.count == 0) return DAT_SUCCESS;
    if (buffers.triplets == nullptr) [[unlikely]]
        return invalid_argument(3);
    const transport::Segments given{buffers.triplets, static_cast<size_t>(buffers.count)};
    uint64_t sum = 0;
    uint32_t shortest = UINT32_MAX;
    for (const transport::Segment& segment : given) {
        sum += segment.segment_length;
        shortest = std::min(shortest, segment.segment_length);
    }
    checked = {given, static_cast<uint32_t>(sum)};
    if (shortest == 0) [[unlikely]] {
        spare.fill(given);
        checked.segments = spare.segments();
    }
    if (sum > max.bytes) return error(DAT_LENGTH_ERROR);
    return DAT_SUCCESS;
}

}  // namespace dapl
