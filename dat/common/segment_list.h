// The scatter-gather list of one post, for either version of the API. It belongs to the posting thread.
#pragma once

#include <dat2/dat.h>

#include <array>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <span>

namespace dat {

/// A copy for triplets that a transport cannot take as they are: on the stack up to 8, and on the heap
/// beyond. It leaves out empty ones, which DAT ignores and some cards would read as 2 GiB.
class SegmentList : boost::noncopyable {
public:
    static constexpr size_t stack_capacity = 8;

    SegmentList() = default;
    /// `Triplet` is the DAT_LMR_TRIPLET of DAT 1.2 or 2.0.
    template <class Triplet>
    explicit SegmentList(std::span<const Triplet> triplets) {
        fill(triplets);
    }

    /// For one that was made empty. The calls below need it.
    template <class Triplet>
    [[gnu::noinline]] void fill(std::span<const Triplet> triplets) {
        if (triplets.size() > stack_capacity)
            heap_ = std::make_unique_for_overwrite<DAT_LMR_TRIPLET[]>(triplets.size());
        first_ = heap_ ? heap_.get() : stack_.data();
        count_ = length_bits_ = 0;
        for (const Triplet& triplet : triplets) {
            if (triplet.segment_length == 0) continue;
            first_[count_++] = {triplet.virtual_address, static_cast<DAT_SEG_LENGTH>(triplet.segment_length),
                                triplet.lmr_context};
            length_bits_ |= triplet.segment_length;
        }
    }

    [[nodiscard]] std::span<DAT_LMR_TRIPLET> segments() const { return {first_, count_}; }
    /// False where a length of DAT 1.2 did not fit its segment.
    [[nodiscard]] bool is_whole() const { return length_bits_ <= UINT32_MAX; }

private:
    std::array<DAT_LMR_TRIPLET, stack_capacity> stack_;
    std::unique_ptr<DAT_LMR_TRIPLET[]> heap_;
    DAT_LMR_TRIPLET* first_;
    size_t count_;
    uint64_t length_bits_;
};

}  // namespace dat
