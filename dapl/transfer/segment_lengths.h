// Adds up the lengths of a post's segments, and finds any that is empty on the way.
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <cstddef>

#include "dapl/transport/work.h"

namespace dapl {

/// An empty segment counts as 4 GiB, so that one comparison finds those too.
inline uint64_t length_of(transport::Segments segments) {
    uint64_t sum = segments.size();
    for (const transport::Segment& each : segments) sum += each.segment_length - 1U;
    return sum;
}

#ifdef __SSE2__
/// Each with the word that follows it.
inline __m128 two_lengths(const transport::Segment* first) noexcept {
    static_assert(offsetof(transport::Segment, segment_length) + sizeof(uint64_t) <= sizeof(transport::Segment));
    const __m128i low = _mm_loadu_si64(&first[0].segment_length);
    return _mm_loadh_pi(_mm_castsi128_ps(low), reinterpret_cast<const __m64*>(&first[1].segment_length));
}

inline __m128i four_lengths(const transport::Segment* first) noexcept {
    return _mm_castps_si128(_mm_shuffle_ps(two_lengths(first), two_lengths(first + 2), _MM_SHUFFLE(2, 0, 2, 0)));
}
#endif

/// length_of() for exactly 16 short segments, in a third of the instructions. It is 0 where any is empty, and may
/// be where any has 16 KiB or more.
inline uint32_t length_of_sixteen([[maybe_unused]] const transport::Segment* segments) noexcept {
#ifdef __SSE2__
    using Shorts [[gnu::vector_size(16)]] = int16_t;
    using Words [[gnu::vector_size(16)]] = uint32_t;
    using Halves [[gnu::vector_size(16)]] = uint16_t;
    // Each length saturates to 16 signed bits. One that did not fit, or is 0, then leaves a sign somewhere.
    const auto front = Shorts(_mm_packs_epi32(four_lengths(segments), four_lengths(segments + 4)));
    const auto back = Shorts(_mm_packs_epi32(four_lengths(segments + 8), four_lengths(segments + 12)));
    const auto pairs = __m128i(Halves(front) + Halves(back));
    const __m128i ones = _mm_set1_epi16(1);
    const __m128i below_least = _mm_subs_epi16(__m128i(front < back ? front : back), ones);
    if ((_mm_movemask_epi8(pairs | below_least) & 0xAAAA) != 0) return 0;

    auto sums = Words(_mm_madd_epi16(pairs, ones));
    sums += Words(_mm_shuffle_epi32(__m128i(sums), _MM_SHUFFLE(1, 0, 3, 2)));
    sums += Words(_mm_shuffle_epi32(__m128i(sums), _MM_SHUFFLE(2, 3, 0, 1)));
    return sums[0];
#else
    return 0;
#endif
}

}  // namespace dapl
