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

    struct alignas(cache_line) Entry {
        std::atomic<uint32_t> key;  ///< 0 while it grants nothing.
        uint32_t last_key;
        uint32_t next_vacant;
        Grant grant;
    };

    /// The real address of a range, or 0 if the key does not give `access` to all of it.
    [[nodiscard]] uint64_t resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const {
        const uint32_t key = range.lmr_context;
        const Entry& entry = *std::next(entries.begin(), key % capacity);
        if (entry.key != key) [[unlikely]]
            return 0;  // Key 0 finds entry 0, which grants nothing.
        return entry.grant.resolve(range, access, scope,
                                   [&](uint32_t parent) { return entries[parent % capacity].key == parent; });
    }

    uint64_t nonce;  ///< A peer that reads this from our address space has found the right process.
    std::array<Entry, capacity> entries;
};

class Accessor;

/// Owns the table. Any thread may call it, and nothing is allocated under its locks.
class KeyTable final : public KeySource {
public:
    Status open();

    [[nodiscard]] const Descriptor& file() const { return file_; }
    [[nodiscard]] const Keys& keys() const { return memory_.as<Keys>(); }
    Status make_key(std::unique_ptr<Key>& key) override;

private:
    friend class Accessor;
    class OwnKey;

    Keys::Entry& entry(uint32_t index) { return memory_.as<Keys>().entries[index]; }
    void revoke(Keys::Entry& revoked);

    SharedMemory memory_;
    Descriptor file_;
    Lock vacancies_lock_;
    uint32_t first_vacant_{};
    uint32_t first_unused_ = 1;
    Lock accessors_lock_;
    List<Accessor> accessors_;
};

/// One QP's use of the table, and its peer's. A revocation waits for the copies that either has under way, so the QP
/// needs no lock that another QP takes. The QP's lock guards it.
class Accessor : public ListHook<>, boost::noncopyable {
public:
    /// `peer_access` is null where the peer cannot copy by itself.
    Accessor(KeyTable& table, Access* peer_access, pid_t peer_pid = 0);
    ~Accessor();

    // These four make it the `Keys` of for_each_iovec() and of a Responder.
    void lock() {
        const uint32_t pins = pins_.load(std::memory_order_relaxed) + 1;
        if (has_membarrier.load(std::memory_order_relaxed)) [[likely]] {
            pins_.store(pins, std::memory_order_relaxed);  // A revocation supplies the fence.
            std::atomic_signal_fence(std::memory_order_seq_cst);
        } else {
            pins_ = pins;
        }
    }
    void unlock() { pins_.store(pins_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }
    [[nodiscard]] uint64_t resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const {
        return keys_.resolve(range, access, scope);
    }
    /// Revokes the key if it is that of an MW for this QP alone.
    bool invalidate(uint32_t key, Scope scope);

    /// Waits for the peer's copy that is under way, if any.
    void await_peer();
    /// The same, for a QP that stops. If it has to call the copy off, it does so for all peers that hang.
    void await_peer_for_good();

private:
    friend class KeyTable;

    template <class Accessors>
    void await_peer(Accessors& all);

    KeyTable& table_;
    const Keys& keys_;
    std::atomic<uint32_t> pins_{};  ///< Odd while the QP is copying.
    Access* peer_access_;
    pid_t peer_pid_;
    std::atomic<uint32_t> abandoned_{};  ///< The sequence of a copy that was called off, and need not be waited for.
    std::atomic<uint32_t> suspect_{};    ///< The peer's sequence when somebody last began to wait.
};

}  // namespace dapl::shm
