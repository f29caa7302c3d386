// Owns an adapter's table of keys. Once a revocation has returned, nobody here and no peer is using that key.
// Any thread may call it, and nothing is allocated under its locks.
#pragma once

#include "providers/shm/peer_threads.h"
#include "providers/shm/shared_keys.h"
#include "providers/software/pins.h"

namespace dapl::shm {

class LinkAccessor;

class KeyTable final : public KeySource {
public:
    Status open();
    /// The service thread calls it once, and then holds that mutex until it ends.
    void lock_life_mutex();

    [[nodiscard]] const Descriptor& file() const { return file_; }
    [[nodiscard]] const SharedKeys& keys() const { return keys_; }
    /// How many LMRs and RMRs it takes.
    [[nodiscard]] uint32_t capacity() const { return capacity_; }
    Status make_key(std::unique_ptr<Key>& key) override;

private:
    friend class Accessor;
    friend class LinkAccessor;
    class OwnKey;

    uint32_t grant(const Grant& grant);
    void revoke(uint32_t key);

    SharedMemory memory_;
    SharedKeys keys_;
    Descriptor file_;
    uint32_t capacity_{};

    std::atomic<uint32_t> key_count_{};
    std::mutex entries_lock_;
    uint32_t first_unused_ = 1;
    struct {
        uint32_t first;
        uint32_t last;
        uint32_t count;
    } vacant_{};  ///< A queue of entries.

    Pins pins_;
    std::mutex peers_lock_;
    List<LinkAccessor, KeyTable> peers_;
};

/// One QP's use of the table, and the `Keys` of for_each_iovec(). A revocation waits for the copy that it has under
/// way, so the QP needs no lock that another QP takes. The QP's lock guards it.
class Accessor : public Pin {
public:
    explicit Accessor(KeyTable& table) : Pin{table.pins_}, keys_{table.keys()} {}

    [[nodiscard]] uint64_t resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const {
        return keys_.resolve(range, access, scope);
    }

protected:
    SharedKeys keys_;
};

/// That of a reliable QP. A revocation also waits for the copy that its peer is making to or from our memory.
class LinkAccessor : public Accessor, public ListHook<KeyTable> {
public:
    LinkAccessor(KeyTable& table, Access& peer, const PeerThreads& threads);
    ~LinkAccessor();

    /// Revokes the key if it is that of an MW for this QP alone.
    bool invalidate(uint32_t key, Scope scope);
    /// Returns once the peer's copy that is under way, if any, can touch nothing more. No timeout decides that. Any
    /// thread may call it.
    void await_peer();

private:
    KeyTable& table_;
    Access& peer_;
    const PeerThreads& threads_;
    std::atomic<uint32_t> cancelled_sequence_{};  ///< The sequence of a copy that need not be waited for again.
};

}  // namespace dapl::shm
