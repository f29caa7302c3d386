// Owns a first-in, first-out queue of posted work, each entry with a copy of its segments.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>

#include "dapl/transport/queues.h"

namespace dapl::software {

/// The memory is not touched until it is used, so a deep queue costs little.
template <class Work>
class WorkRing {
public:
    /// It has no room.
    WorkRing() = default;
    explicit WorkRing(transport::QueueCap shape)
        : mask_{std::bit_ceil(shape.depth) - 1},
          stride_{shape.segments},
          entries_{std::make_unique_for_overwrite<Entry[]>(mask_ + 1)},
          segments_{std::make_unique_for_overwrite<transport::Segment[]>(size_t{mask_ + 1} * stride_)} {}

    [[nodiscard]] uint32_t size() const { return tail_ - head_; }
    [[nodiscard]] uint32_t capacity() const { return mask_ + 1; }

    /// There must be room.
    Work& push(transport::Segments segments) {
        // Starting over keeps a queue that is often empty within a few cache lines.
        if (head_ == tail_) head_ = tail_ = 0;
        const uint32_t index = tail_++ & mask_;
        transport::Segment* copy = &segments_[size_t{index} * stride_];
        if (segments.size() == 1) {
            *copy = segments[0];
        } else {
            std::copy(segments.begin(), segments.end(), copy);
        }
        entries_[index].count = static_cast<uint32_t>(segments.size());
        return entries_[index].work;
    }
    void pop() { ++head_; }

    // `place` counts from the oldest.
    Work& at(uint32_t place) { return entries_[(head_ + place) & mask_].work; }
    [[nodiscard]] const Work& at(uint32_t place) const { return entries_[(head_ + place) & mask_].work; }
    [[nodiscard]] transport::Segments segments(uint32_t place) const {
        const uint32_t index = (head_ + place) & mask_;
        return {&segments_[size_t{index} * stride_], entries_[index].count};
    }

private:
    struct Entry {
        Work work;
        uint32_t count;
    };

    uint32_t mask_ = UINT32_MAX;
    uint32_t stride_{};
    uint32_t head_{};
    uint32_t tail_{};
    std::unique_ptr<Entry[]> entries_;
    std::unique_ptr<transport::Segment[]> segments_;
};

}  // namespace dapl::software
