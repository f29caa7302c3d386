// A view of an adapter's table of keys, in the memory that it shares with its peers. They check a key there before they
// copy. Any thread may call it.
#pragma once

#include <linux/futex.h>
#include <pthread.h>

#include "providers/shm/layout.h"
#include "providers/shm/shared_memory.h"

namespace dapl::shm {

class SharedKeys {
public:
    /// A key is the index of an entry, under a count of that entry's uses.
    static constexpr uint32_t index_range = 1U << 19;

    struct alignas(cache_line) Entry {
        std::atomic<uint32_t> key;  ///< 0 while it grants nothing, as entry 0 always does.
        uint32_t last_key;
        uint32_t next_vacant;
        Grant grant;
    };

    /// The entries follow it.
    struct alignas(cache_line) Start {
        /// How many copies peers have under way, by a hash of the key. Peers write nothing else.
        std::array<std::atomic<uint32_t>, 4096> copies;
        uint64_t nonce;  ///< A peer that reads this from our address space has found the right process.
        /// The adapter's service thread holds it. It is robust, so the kernel marks it when that thread ends: at the
        /// adapter's close, or at the exit or exec of its process.
        pthread_mutex_t life;
    };

    static constexpr size_t bytes_for(uint32_t entries) { return sizeof(Start) + entries * sizeof(Entry); }

    SharedKeys() = default;
    explicit SharedKeys(const SharedMemory& memory)
        : start_{&memory.as<Start>()}, size_{static_cast<uint32_t>((memory.size() - sizeof(Start)) / sizeof(Entry))} {}

    [[nodiscard]] Start& start() const { return *start_; }
    [[nodiscard]] bool has_ended() const {
        return (__atomic_load_n(&start_->life.__data.__lock, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED) != 0;
    }
    [[nodiscard]] std::atomic<uint32_t>& copies_with(uint32_t key) const {
        return start_->copies[key % start_->copies.size()];
    }

    /// For a key or an index.
    [[nodiscard]] Entry& entry_of(uint32_t key) const {
        const uint32_t index = key % index_range;
        return reinterpret_cast<Entry*>(start_ + 1)[index < size_ ? index : 0];
    }
    [[nodiscard]] bool is_current(uint32_t key) const { return entry_of(key).key == key; }
    /// The real address of a range, or 0 if the key does not give `access` to all of it.
    [[nodiscard]] uint64_t resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const {
        const Entry& entry = entry_of(range.lmr_context);
        if (entry.key != range.lmr_context) [[unlikely]]
            return 0;
        return entry.grant.resolve(range, access, scope, [&](uint32_t parent) { return is_current(parent); });
    }

private:
    Start* start_{};
    uint32_t size_{};
};

}  // namespace dapl::shm
