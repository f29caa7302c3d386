// An adapter's registrations, in memory that its peers can read, so that they can check a key
// themselves before they copy.
#pragma once

#include <mutex>

#include "dapl/support/biased_lock.h"
#include "dapl/support/list.h"
#include "dapl/transport/work.h"
#include "providers/shm/layout.h"
#include "providers/shm/shared_memory.h"

namespace dapl::shm {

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
    [[nodiscard]] uint64_t resolve(uint32_t key, uint64_t address, uint64_t length, transport::AccessFlags access,
                                   Scope scope) const {
        const Entry& entry = entries[key % capacity];
        if (key == 0 || entry.key != key) return 0;
        const Grant grant = entry.grant;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        // A peer reads without the lock, and must not act on a grant that changed meanwhile.
        if (entry.key != key) return 0;
        if (grant.parent != 0 && entries[grant.parent % capacity].key != grant.parent) return 0;

        return grant.resolve(address, length, access, scope);
    }

    uint64_t nonce;  ///< A peer that reads this from our address space has found the right process.
    std::array<Entry, capacity> entries;
};

/// A connection whose peer may copy to and from this process by itself.
struct Accessor : ListHook<> {
    Access* access{};
    uint32_t abandoned{};  ///< The sequence of a copy that was called off, and need not be waited for.
    uint32_t suspect{};    ///< The sequence when somebody last began to wait.
};

/// Owns the table. Any thread may call it: it has a lock of its own, under which nothing is allocated.
class KeyTable final : public KeySource {
public:
    Status open();

    [[nodiscard]] const Descriptor& file() const { return file_; }
    [[nodiscard]] const Keys& keys() const { return memory_.as<Keys>(); }
    /// Held from resolving a key until its memory has been copied, so that it cannot be freed between.
    BiasedLock& lock() { return lock_; }

    Status make_key(std::unique_ptr<Key>& key) override;
    /// Revokes it if it is the key of a window for this queue pair alone.
    bool invalidate(uint32_t key, Scope scope);

    void add(Accessor& accessor);
    void remove(Accessor& accessor);
    /// Waits for its copy that is under way, if any. Call it with the lock.
    void wait_until_idle(Accessor& accessor);

private:
    class OwnKey;

    Keys::Entry& entry(uint32_t index) { return memory_.as<Keys>().entries[index]; }
    void revoke_locked(Keys::Entry& revoked);

    BiasedLock lock_;
    SharedMemory memory_;
    Descriptor file_;
    uint32_t first_vacant_{};
    uint32_t first_unused_ = 1;
    List<Accessor> accessors_;
};

}  // namespace dapl::shm
