// Owns a first-in, first-out queue of posted work, each entry with a copy of its segments. Its owner's lock guards it.
#pragma once

#include <bit>
#include <cassert>

#include "dapl/support/cache_line.h"
#include "dapl/transport/queues.h"

namespace dapl::software {

/// The memory is not touched until it is used, so a deep queue costs little.
template <class Work>
class WorkRing {
public:
    /// Its segments follow it.
    struct Entry : Work {
        uint32_t count;

        [[nodiscard]] transport::Segments segments() const {
            return {reinterpret_cast<const transport::Segment*>(this + 1), count};
        }
        [[nodiscard]] bool holds(uint32_t bytes) const {
            for (const transport::Segment& each : segments()) {
                if (bytes <= each.segment_length) return true;
                bytes -= each.segment_length;
            }
            return bytes == 0;
        }
    };

    explicit WorkRing(transport::QueueCap cap)
        : mask_{std::bit_ceil(cap.depth) - 1},
          stride_{static_cast<uint32_t>(sizeof(Entry) + cap.segments * sizeof(transport::Segment))},
          bytes_{make_lines<std::byte>(size_t{mask_ + 1} * stride_)} {}

    [[nodiscard]] uint32_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] uint32_t capacity() const { return mask_ + 1; }

    Work& push(transport::Segments segments) {
        assert(size_ < capacity() && sizeof(Entry) + segments.size_bytes() <= stride_);
        Entry& entry = at(size_++);
        entry.count = static_cast<uint32_t>(segments.size());
        auto* copy = reinterpret_cast<transport::Segment*>(&entry + 1);
        for (const transport::Segment& each : segments) *copy++ = each;
        return entry;
    }
    void pop() {
        assert(size_ > 0);
        // Starting over keeps a queue that is often empty within a few cache lines.
        head_ = --size_ == 0 ? 0 : head_ + 1;
    }

    /// `place` counts from the oldest.
    [[nodiscard]] Entry& at(uint32_t place) const {
        return *reinterpret_cast<Entry*>(&bytes_[size_t{(head_ + place) & mask_} * stride_]);
    }

private:
    uint32_t mask_;
    uint32_t stride_;
    uint32_t head_{};
    uint32_t size_{};
    Lines<std::byte> bytes_;
};

struct Receive {
    transport::WorkId id;
};
using ReceiveRing = WorkRing<Receive>;

}  // namespace dapl::software
