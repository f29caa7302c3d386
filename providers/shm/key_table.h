// Owns an adapter's table of keys. Once a revocation has returned, nobody here and no peer is using that key.
// Any thread may call it, and nothing is allocated under its locks.
#pragma once

#include <mutex>

#include "dapl/support/biased_lock.h"
#include "dapl/support/list.h"
#include "providers/shm/peer_copies.h"
#include "providers/shm/shared_keys.h"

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
    void await_own_copies();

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

    Lock revocation_lock_;  ///< One revocation waits at a time, and no accessor goes meanwhile.
    List<PeerCopies> peers_;
    Lock active_lock_;
    /// Those that have copied since the last revocation, so that idle connections cost the next one nothing.
    List<Accessor> active_;
};

/// One QP's use of the table, and its peer's. A revocation waits for the copies that either has under way, so the QP
/// needs no lock that another QP takes. The QP's lock guards it.
class Accessor : public ListHook<>, boost::noncopyable {
public:
    /// `peer` is null where the peer cannot copy by itself.
    Accessor(KeyTable& table, PeerCopies* peer);
    ~Accessor();

    // These four make it the `Keys` of for_each_iovec() and of a Responder.
    void lock() {
        pin();
        if (!is_active_) [[unlikely]]
            become_active();
    }
    void unlock() { pins_.store(pins_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }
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
    friend class KeyTable;

    void pin() {
        const uint32_t pins = pins_.load(std::memory_order_relaxed) + 1;
        if (has_membarrier.load(std::memory_order_relaxed)) [[likely]] {
            pins_.store(pins, std::memory_order_relaxed);  // A revocation supplies the fence.
            std::atomic_signal_fence(std::memory_order_seq_cst);
        } else {
            pins_ = pins;
        }
    }
    [[gnu::noinline]] void become_active();

    KeyTable& table_;
    SharedKeys keys_;
    std::atomic<uint32_t> pins_{};  ///< Odd while the QP is copying.
    std::atomic<bool> is_active_{};
    PeerCopies* peer_;
};

}  // namespace dapl::shm
