// The half of a channel that carries out the peer's requests. It owns the receive that is being
// filled. Used under the adapter's lock.
#pragma once

#include "providers/shm/buffers.h"
#include "providers/shm/link.h"
#include "providers/shm/receive_queue.h"

namespace dapl::shm {

class Responder {
public:
    Responder(const Link& link, Lane& lane, ReceiveQueue& receives)
        : link_{link}, lane_{lane}, receives_{receives}, stall_{call<&Responder::resume>(this)} {}

    /// Returns whether anything happened.
    bool progress() { return next_slot().sequence != previous_lap() && drain(); }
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

    void resume() { drain(); }
    bool drain();
    Outcome consume(Slot& slot);
    [[nodiscard]] bool is_sound(const Header& header) const;
    Outcome carry_out(const Fragment& fragment);
    Outcome fill_receive(const Fragment& fragment);
    Outcome fetch(const Fragment& fragment);
    Outcome access_memory(const Fragment& fragment);
    Outcome complete_receive(const Fragment& fragment);
    Outcome fail_receive(DAT_DTO_COMPLETION_STATUS status);
    Outcome refuse_access();

    const Link& link_;
    Lane& lane_;
    ReceiveQueue& receives_;
    Stall stall_;
    uint32_t consumed_{};
    bool has_lapped_{};
    bool is_stopped_{};
    bool has_receive_{};
    uint32_t offset_{};  ///< How much of the message has been done.
    uint32_t length_{};  ///< Of that message.
    DataCursor cursor_;
    Receive receive_;
};

}  // namespace dapl::shm
