// Owns the cookies of an SRQ's posted receives, which complete in any order. The SRQ's lock guards it.
#pragma once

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

    /// Keeps the cookie if `post(id)` succeeds. There must be room.
    template <class Post>
    Status add(Cookie cookie, Post post) {
        Record& record = records_[first_vacant_];
        record.cookie = cookie;
        DAPL_TRY(post(first_id_ | first_vacant_));
        first_vacant_ = std::exchange(record.next_vacant, posted);
        ++size_;
        return Status::ok();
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
        uint64_t next_vacant;
    };
    static constexpr uint64_t posted = UINT64_MAX;
    static inline std::atomic<uint32_t> serial;

    BiasedLock& lock_;
    /// Its upper half is no slot of any work table, and differs from that of other SRQs.
    transport::WorkId first_id_ = uint64_t{++serial | 1U << 31} << 32;
    std::vector<Record> records_;
    uint64_t depth_{};
    uint64_t first_vacant_{};
    uint32_t size_{};
};

}  // namespace dapl
