// Owns the cookies of an SRQ's posted receives, which complete in any order. The SRQ's lock guards it.
#pragma once

#include <mutex>
#include <vector>

#include "dapl/support/biased_lock.h"
#include "dapl/transfer/post.h"

namespace dapl {

class SharedRecords {
public:
    explicit SharedRecords(BiasedLock& lock) : lock_{lock} {}

    [[nodiscard]] uint32_t size() const { return size_; }

    void grow(uint32_t depth) {
        records_.reserve(depth);
        for (; depth_ < depth; ++depth_) records_.push_back({{}, std::exchange(first_vacant_, depth_)});
    }

    /// Returns the id of the next receive, which counts from commit() on. There must be room.
    transport::WorkId prepare(Cookie cookie) {
        records_[first_vacant_].cookie = cookie;
        return first_id_ | first_vacant_;
    }
    void commit() {
        first_vacant_ = std::exchange(records_[first_vacant_].next_vacant, posted);
        ++size_;
    }

    /// This one takes the lock. Returns false for a receive that is not outstanding here.
    bool take(transport::WorkId id, Cookie& cookie) {
        const std::scoped_lock lock{lock_};
        const uint64_t index = id - first_id_;
        if (index >= depth_ || records_[index].next_vacant != posted) return false;
        cookie = records_[index].cookie;
        records_[index].next_vacant = std::exchange(first_vacant_, index);
        --size_;
        return true;
    }

private:
    struct Record {
        Cookie cookie;
        uint32_t next_vacant;
    };
    static constexpr uint32_t posted = UINT32_MAX;
    static inline std::atomic<uint32_t> serial;

    BiasedLock& lock_;
    /// Its upper half is no slot of any work table, and differs from that of other SRQs.
    transport::WorkId first_id_ = uint64_t{++serial | 1U << 31} << 32;
    std::vector<Record> records_;
    uint32_t depth_{};
    uint32_t size_{};
    uint32_t first_vacant_{};
};

}  // namespace dapl
