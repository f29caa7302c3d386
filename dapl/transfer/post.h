// How the segments of every post are checked, whatever its kind.
#pragma once

#include "dapl/support/status.h"
#include "dapl/transport/work.h"
#include "dat/common/segment_list.h"

namespace dapl {

/// The bits of a DAT_DTO_COOKIE.
using Cookie = uint64_t;

/// The local memory of a post, as the consumer gave it.
struct Buffers {
    int64_t count{};
    const DAT_LMR_TRIPLET* triplets{};

    [[nodiscard]] transport::Segments segments() const { return {triplets, static_cast<size_t>(count)}; }
};

/// What a post may carry.
struct Limits {
    uint64_t segments{};
    uint64_t bytes = UINT32_MAX;
};

/// An empty segment counts as 4 GiB, so that the comparison with the limit finds those too. The loop takes two
/// segments at a time, by an offset in bytes that is also its counter.
inline uint64_t length_of(transport::Segments segments) {
    constexpr size_t step = sizeof(transport::Segment);
    const auto less_one = [start = std::as_bytes(segments).data()](size_t offset) -> uint64_t {
        return reinterpret_cast<const transport::Segment*>(start + offset)->segment_length - 1U;
    };
    uint64_t sum = segments.size();
    size_t left = segments.size_bytes();
    if (segments.size() % 2 != 0) sum += less_one(left -= step);
    for (; left != 0; left -= 2 * step) sum += less_one(left - step) + less_one(left - 2 * step);
    return sum;
}

/// Succeeds if a transport can take the segments as they are. A failure goes to retry_without_empty_segments().
inline Status check_segments(Buffers buffers, const Limits& max, uint32_t& length) {
    if (static_cast<uint64_t>(buffers.count) > max.segments) [[unlikely]]
        return invalid_argument(2);
    if (buffers.count != 0 && buffers.triplets == nullptr) [[unlikely]]
        return invalid_argument(3);
    const uint64_t sum = length_of(buffers.segments());
    length = static_cast<uint32_t>(sum);
    return sum <= max.bytes ? Status::ok() : error(DAT_LENGTH_ERROR);
}

/// Calls `post(fewer)` if that was the trouble. The segment list lives exactly as long as this call, however it ends.
template <class Post>
[[gnu::cold, gnu::noinline]] Status retry_without_empty_segments(Status refusal, Buffers buffers, Post&& post) {
    if (!refusal.is(DAT_LENGTH_ERROR)) return refusal;
    const dat::SegmentList list{buffers.segments()};
    const Buffers fewer{std::ssize(list.segments()), list.segments().data()};
    return fewer.count < buffers.count ? post(fewer) : refusal;
}

}  // namespace dapl
