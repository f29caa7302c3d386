// Owns the cookies of an SRQ's posted receives, which complete in any order. The SRQ's lock guards it.
#pragma once

#include <optional>
#include <vector>

#include "dapl/support/biased_lock.h"
#include "dapl/transport/work.h"

namespace dapl {

class SharedRecords {
public:
    explicit SharedRecords(BiasedLock& lock) : lock_{lock} {}

    [[nodiscard]] BiasedLock& lock() const { return lock_; }
    [[nodiscard]] uint32_t size() const { return records_.size() - vacant_.size(); }

    void grow(uint32_t depth) {
        vacant_.reserve(depth);
        records_.reserve(depth);
        while (records_.size() < depth) {
            vacant_.push_back(static_cast<uint32_t>(records_.size()));
            records_.emplace_back();
        }
    }

    /// The id of the next receive. There must be room.
    [[nodiscard]] transport::WorkId next_id() const { return first_id_ | vacant_.back(); }
    void add(DAT_DTO_COOKIE cookie) {
        records_[vacant_.back()] = cookie;
        vacant_.pop_back();
    }

    /// Nothing for a receive that is not outstanding here.
    std::optional<DAT_DTO_COOKIE> take(transport::WorkId id) {
        const uint64_t index = id - first_id_;
        if (index >= records_.size() || !records_[index]) return std::nullopt;
        vacant_.push_back(static_cast<uint32_t>(index));
        return std::exchange(records_[index], std::nullopt);
    }

private:
    static inline std::atomic<uint32_t> serial;

    BiasedLock& lock_;
    /// Its upper half is no slot of any work table, and differs from that of other SRQs.
    transport::WorkId first_id_ = uint64_t{++serial | 1U << 31} << 32;
    std::vector<std::optional<DAT_DTO_COOKIE>> records_;
    std::vector<uint32_t> vacant_;
};

}  // namespace dapl
