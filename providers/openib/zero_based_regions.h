// Finds the memory behind an offset in a zero-based region. It has its own lock, since regions come and
// go without the adapter's, and nothing is allocated under it.
//
// Drivers take a segment's address for a pointer in two places: when they copy inline data, and when
// mlx5 copies a small message out of its CQE. So once such a region exists, nothing is sent inline, and
// receives go through a second registration of it, by virtual address.
#pragma once

#include <mutex>

#include "dapl/support/scope.h"
#include "dapl/transport/device.h"

namespace dapl::openib {

class ZeroBasedRegions {
public:
    struct Entry : SetHook {
        uint32_t lkey{};
        uint64_t address{};
        uint32_t lkey_by_address{};
    };

    [[nodiscard]] bool have_existed() const { return have_existed_.load(std::memory_order_relaxed); }

    void add(Entry& entry) {
        const std::scoped_lock lock{lock_};
        entries_.insert(entry);
        have_existed_.store(true, std::memory_order_relaxed);
    }
    void remove(Entry& entry) {
        const std::scoped_lock lock{lock_};
        entry.unlink();
    }
    /// Leaves the segments of other regions as they are.
    void translate(std::span<transport::Segment> segments) {
        const std::scoped_lock lock{lock_};
        for (transport::Segment& segment : segments) {
            const auto found = entries_.find(segment.lmr_context);
            if (found == entries_.end()) continue;
            segment.virtual_address += found->address;
            segment.lmr_context = found->lkey_by_address;
        }
    }

private:
    struct ByKey {
        using type = uint32_t;
        uint32_t operator()(const Entry& entry) const { return entry.lkey; }
    };

    std::atomic<bool> have_existed_{};
    std::mutex lock_;
    boost::intrusive::multiset<Entry, boost::intrusive::key_of_value<ByKey>,
                               boost::intrusive::constant_time_size<false>>
        entries_;
};

}  // namespace dapl::openib
