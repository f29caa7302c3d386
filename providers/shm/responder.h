// The half of a channel that carries out the peer's requests. It owns the receive that is being
// filled. Used under the adapter's lock.
#pragma once

#include "providers/shm/link.h"
#include "providers/software/pieces.h"
#include "providers/software/receive_queue.h"

namespace dapl::shm {

class Responder {
public:
    Responder(const Link& link, Lane& lane, ReceiveQueue& receives, Accessor& helper)
        : link_{link}, lane_{lane}, receives_{receives}, helper_{helper}, stall_{call<&Responder::resume>(this)} {}

    /// Returns whether anything happened.
    bool progress() { return has_news() && drain(); }
    /// The same, but stops after a simple message, if `deliver(id, length)` takes its completion.
    template <class Deliver>
    bool progress(Deliver deliver);
    /// Flushes the receive that is being filled, and does no more.
    void stop();

private:
    enum class Outcome { done, waiting, failed };

    /// A slot, as it was read once.
    struct Fragment {
        Header header;
        uint64_t address;
        std::byte* payload;

        [[nodiscard]] bool has(Header::Flag flag) const { return (header.flags & flag) != 0; }
    };

    Slot& next_slot() { return lane_.slots[consumed_ % slot_count]; }
    /// What the next slot holds until the peer fills it.
    [[nodiscard]] uint32_t previous_lap() const { return has_lapped_ ? consumed_ + 1 - slot_count : 0; }

    bool has_news() { return next_slot().sequence.load(std::memory_order_acquire) != previous_lap(); }
    void step() { has_lapped_ = ++consumed_ >= slot_count || has_lapped_; }
    void publish() {
        if (published_ == consumed_) return;
        link_.own.consumed.store(published_ = consumed_, std::memory_order_release);
        link_.alert_peer();
    }

    /// Places a send of one slot in a receive of one segment. Returns its length, or 0 with nothing done.
    uint32_t receive_simply(bool& is_solicited);
    void resume() { drain(); }
    bool drain();
    Outcome consume(Slot& slot);
    [[nodiscard]] bool is_sound(const Header& header) const;
    Outcome carry_out(const Fragment& fragment);
    Outcome fill_receive(const Fragment& fragment);
    Outcome fetch(const Fragment& fragment);
    bool read_with_help(iovec target, iovec source, uint64_t last_word);
    Outcome access_memory(const Fragment& fragment);
    Outcome complete_receive(const Fragment& fragment);
    Outcome fail_receive(DAT_DTO_COMPLETION_STATUS status);
    Outcome refuse_access();

    const Link& link_;
    Lane& lane_;
    ReceiveQueue& receives_;
    Accessor& helper_;
    Stall stall_;
    uint32_t consumed_{};
    uint32_t published_{};
    bool has_lapped_{};
    bool is_stopped_{};
    bool has_receive_{};
    uint32_t offset_{};  ///< How much of the message has been done.
    uint32_t length_{};  ///< Of that message.
    DataCursor cursor_;
    Receive receive_;
};

inline uint32_t Responder::receive_simply(bool& is_solicited) {
    Slot& slot = next_slot();
    const Header header = slot.header;
    std::atomic_signal_fence(std::memory_order_seq_cst);  // From here on, only the copy is read.
    const transport::Segment* target = receives_.next_single();
    if (slot.sequence != consumed_ + 1 || header.kind != SlotKind::send || header.flags > Header::solicited ||
        header.payload != header.length || header.length - 1 >= max_fragment || target == nullptr ||
        header.length > target->segment_length || has_receive_ || offset_ > 0 || is_stopped_ || stall_.is_linked())
        return 0;

    const std::scoped_lock lock{link_.keys.lock()};
    const uint64_t address =
        link_.keys.keys().resolve(target->lmr_context, target->virtual_address, target->segment_length,
                                  DAT_MEM_PRIV_LOCAL_WRITE_FLAG, receives_.scope());
    if (address == 0) return 0;
    Pieces::place(reinterpret_cast<std::byte*>(address), lane_.payload_of(slot, header.length, cursor_), header.length);
    step();
    is_solicited = header.flags != 0;
    return header.length;
}

template <class Deliver>
bool Responder::progress(Deliver deliver) {
    if (!has_news()) return false;
    bool is_solicited = false;
    const uint32_t length = receive_simply(is_solicited);
    if (length == 0) return drain();

    const transport::WorkId id = receives_.pop();
    if (!deliver(id, length)) [[unlikely]] {
        link_.host.complete({.id = id, .qp_num = link_.scope.queue, .length = length, .solicited = is_solicited});
        drain();
    }
    // While there is more to come back for, the sender is told only now and then.
    constexpr uint32_t batch = 16;
    const bool has_more = has_news();
    if (has_more && consumed_ - published_ > 1) __builtin_prefetch(&lane_.slots[(consumed_ + lookahead) % slot_count]);
    if (consumed_ - published_ >= batch || !has_more) publish();
    return true;
}

}  // namespace dapl::shm
