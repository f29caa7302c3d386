// Owns an adapter's table of keys. Once a revocation has returned, nobody here and no peer is using that key.
// Any thread may call it, and nothing is allocated under its locks.
#pragma once

#include <mutex>

#include "providers/shm/peer_copies.h"
#include "providers/shm/shared_keys.h"
#include "providers/software/pins.h"

namespace dapl::shm {

class Accessor;

class KeyTable final : public KeySource {
public:
    Status open();
    /// The service thread calls it once.
    void show_life();

    [[nodiscard]] const Descriptor& file() const { return file_; }
    [[nodiscard]] const SharedKeys& keys() const { return keys_; }
    /// How many LMRs and RMRs it takes.
    [[nodiscard]] uint32_t capacity() const { return capacity_; }
    Status make_key(std::unique_ptr<Key>& key) override;

private:
    friend class Accessor;
    class OwnKey;

    uint32_t grant(const Grant& grant);
    void revoke(uint32_t key);

    SharedMemory memory_;
    SharedKeys keys_;
    Descriptor file_;
    uint32_t capacity_{};

    Lock entries_lock_;
    uint32_t key_count_{};
    uint32_t first_unused_ = 1;
    struct {
        uint32_t first;
        uint32_t last;
        uint32_t count;
    } vacant_{};  ///< A queue of entries.

    Pins pins_;
    Lock peers_lock_;
    List<PeerCopies> peers_;
};

/// One QP's use of the table, and its peer's. A revocation waits for the copies that either has under way, so the QP
/// needs no lock that another QP takes. The QP's lock guards it.
class Accessor : public Pin {
public:
    /// `peer` is null where the peer cannot copy by itself.
    explicit Accessor(KeyTable& table, PeerCopies* peer = nullptr);
    ~Accessor();

    // These two make it the `Keys` of for_each_iovec() and of a Responder.
    [[nodiscard]] uint64_t resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const {
        return keys_.resolve(range, access, scope);
    }
    /// Revokes the key if it is that of an MW for this QP alone.
    bool invalidate(uint32_t key, Scope scope);

    /// Waits for the peer's copy that is under way, if any.
    void await_peer() {
        if (peer_ != nullptr) peer_->await();
    }

private:
    KeyTable& table_;
    SharedKeys keys_;
    PeerCopies* peer_;
};

}  // namespace dapl::shm
