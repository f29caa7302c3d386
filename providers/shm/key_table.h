// An adapter's registrations, in memory that its peers can read, so that they can check a key
// themselves before they copy.
#pragma once

#include <mutex>

#include "dapl/support/list.h"
#include "dapl/support/lock.h"
#include "dapl/transport/work.h"
#include "providers/shm/layout.h"
#include "providers/shm/shared_memory.h"

namespace dapl::shm {

/// What a key gives access to.
struct Grant {
    uint32_t rights{};
    uint32_t zone{};
    uint32_t queue{};   ///< The only queue pair that it works through, or 0 for any.
    uint32_t parent{};  ///< For a window, the key of its region.
    uint64_t base{};    ///< The address that consumers know its first byte by.
    uint64_t address{};
    uint64_t length{};
};

/// The queue pair that an access comes through, on the side that owns the memory.
struct Scope {
    uint32_t zone{};
    uint32_t queue{};
};

/// The table as it lies in shared memory. A key is an index, under a count of that entry's uses.
struct Keys {
    static constexpr uint32_t capacity = 1U << 18;

    struct Entry {
        std::atomic<uint32_t> key;  ///< 0 while it grants nothing.
        uint32_t last_key;
        uint32_t next_vacant;
        Grant grant;
    };

    /// The real address of a range, or 0 if the key does not give `right` to all of it.
    [[nodiscard]] uint64_t resolve(uint32_t key, uint64_t address, uint64_t length, transport::Rights right,
                                   Scope scope) const {
        const Entry& entry = entries[key % capacity];
        if (key == 0 || entry.key != key) return 0;
        const Grant grant = entry.grant;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        // A peer reads without the lock, and must not act on a grant that changed meanwhile.
        if (entry.key != key) return 0;
        if (grant.parent != 0 && entries[grant.parent % capacity].key != grant.parent) return 0;

        const uint64_t offset = address - grant.base;
        const bool is_allowed =
            (grant.rights & right) != 0 && grant.zone == scope.zone && (grant.queue == 0 || grant.queue == scope.queue);
        return is_allowed && offset <= grant.length && length <= grant.length - offset ? grant.address + offset : 0;
    }

    uint64_t nonce;  ///< A peer that reads this from our address space has found the right process.
    std::array<Entry, capacity> entries;
};

/// A connection whose peer may copy to and from this process by itself.
struct Accessor : ListHook<> {
    Access* access{};
    uint32_t abandoned{};  ///< The sequence of a copy that was called off, and need not be waited for.

    /// Waits for the copy that is under way, if any. A peer that takes too long has it called off.
    void wait_until_idle();
};

/// Owns the table. Any thread may call it: it has a lock of its own, under which nothing is allocated.
class KeyTable {
public:
    Status open();

    [[nodiscard]] const Descriptor& file() const { return file_; }
    [[nodiscard]] const Keys& keys() const { return memory_.as<Keys>(); }
    /// Held from resolving a key until its memory has been copied, so that it cannot be freed between.
    Lock& lock() { return lock_; }

    /// Returns an entry's index, or 0 where the table is full.
    uint32_t claim();
    /// Returns the entry's new key. It must grant nothing.
    uint32_t grant(uint32_t index, const Grant& grant);
    /// Once this returns, nobody is using the entry's key.
    void revoke(uint32_t index);
    /// Revokes it if it is the key of a window for this queue pair alone.
    bool invalidate(uint32_t key, Scope scope);
    void vacate(uint32_t index);

    void add(Accessor& accessor);
    void remove(Accessor& accessor);

private:
    Keys::Entry& entry(uint32_t index) { return memory_.as<Keys>().entries[index]; }
    void revoke_locked(Keys::Entry& revoked);

    Lock lock_;
    SharedMemory memory_;
    Descriptor file_;
    uint32_t first_vacant_{};
    uint32_t first_unused_ = 1;
    List<Accessor> accessors_;
};

}  // namespace dapl::shm
