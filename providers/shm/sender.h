// Carries a QP's requests to its peer. The QP's lock guards it.
//
// An RDMA write or read is copied by this thread where the kernel allows it, unless it is a small write
// and the peer is polling. Everything else goes into the lane, for the peer to carry out, and completes
// when the peer has consumed it.
#pragma once

#include <optional>

#include "providers/shm/link.h"
#include "providers/software/requester.h"

namespace dapl::shm {

class Sender {
public:
    explicit Sender(Link& link) : link_{link}, requester_{link.qp, *this} {}

    void post(const transport::Request& request) {
        // A direct copy needs an empty lane, which a small message does not stop to look for.
        if (may_copy(Message::of(request))) progress();
        if (!requester_.post(request)) [[unlikely]] {
            progress();
            requester_.issue();
        }
    }
    /// Whether progress() would find something that is waited for. It needs no lock.
    [[nodiscard]] bool has_work() const {
        return requester_.is_awaited() &&
               (link_.peer.consumed.load(std::memory_order_relaxed) != consumed() ||
                (awaits_fetch() && link_.peer.share.offered.load(std::memory_order_relaxed) != 0));
    }
    /// Returns whether the peer had consumed anything.
    bool progress();
    /// Completes what the peer has done or refused, and flushes the rest.
    void stop();
    /// Gives back the pages of the data ring, if they are not in use.
    void trim();

    /// For the requester.
    Transmit transmit(Work& work, const Message& message, const Range& local);

private:
    /// Up to here, a peer that is polling places a write sooner than a system call would.
    static constexpr uint32_t polled_write_limit = 4096;
    /// Up to here, two copies through the ring beat a system call and a wait for the lane to empty.
    static constexpr uint32_t ring_limit = 32 * 1024;

    /// A Work's link_state.
    enum : uint8_t {
        is_new,
        is_placed,    ///< Its data has been copied directly.
        avoids_copy,  ///< A direct copy has failed, so the data goes through the ring, and the peer judges it.
    };

    /// What is remembered of a slot, since the slot itself cannot be trusted.
    struct Sent {
        std::byte* payload;
        uint32_t data_end;
        uint16_t response_size;
        bool is_last;  ///< Of its request.
    };

    [[nodiscard]] uint32_t consumed() const { return consumed_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool is_lane_empty() const { return consumed() == produced_; }
    [[nodiscard]] bool may_copy(const Message& message) const;
    [[nodiscard]] bool awaits_fetch() const { return awaits_fetch_.load(std::memory_order_relaxed); }

    /// Fills a slot that stands for the request up to byte `end`. `fill(payload)` returns false if a local key is
    /// bad.
    template <class Fill>
    Transmit publish(Work& work, const Message& message, uint32_t payload, uint32_t end, Fill fill);
    /// Has the kernel copy it between the processes, once. Returns nothing where it is to go through the ring after
    /// all.
    [[gnu::noinline]] std::optional<Transmit> transmit_by_copy(Work& work);
    Transmit transmit_by_reference(Work& work, const Range& local);
    bool copy_directly(const Message& message, Range local);
    [[gnu::noinline]] void help();
    bool retire();
    [[gnu::noinline]] bool take_response(const Sent& sent);

    Link& link_;
    Requester<Sender> requester_;
    std::atomic<uint32_t> consumed_{};
    uint32_t produced_{};
    DataCursor cursor_;
    uint32_t data_consumed_{};
    uint32_t data_trimmed_{};
    std::atomic<bool> awaits_fetch_{};  ///< Nothing follows a send by reference, which the peer may decline.
    std::array<Sent, slot_count> sent_;
};

inline bool Sender::may_copy(const Message& message) const {
    if (message.opcode == Opcode::read) return link_.process->is_readable();
    if (message.opcode != Opcode::write || message.length == 0 || !link_.process->is_writable()) return false;
    // One with immediate data needs a slot in any case.
    if (message.needs_receive()) return message.length > ring_limit;
    return message.length > polled_write_limit || link_.peer.is_polling.load(std::memory_order_relaxed) == 0;
}

inline Transmit Sender::transmit(Work& work, const Message& message, const Range& local) {
    if (awaits_fetch()) [[unlikely]]
        return Transmit::blocked;
    if (local.offset == 0 && (message.length > ring_limit || may_copy(message))) [[unlikely]] {
        if (const std::optional<Transmit> result = transmit_by_copy(work)) return *result;
    }
    const uint32_t size = std::min(message.length - local.offset, max_fragment);
    const uint32_t payload = message.is_atomic() ? sizeof work.operands : size;
    return publish(work, message, payload, local.offset + size, [&](std::byte* bytes) {
        if (message.is_atomic()) std::memcpy(bytes, &work.operands, sizeof work.operands);
        return gather(link_.keys, local, bytes, message.has_response() ? 0 : size);
    });
}

template <class Fill>
Transmit Sender::publish(Work& work, const Message& message, uint32_t payload, uint32_t end, Fill fill) {
    Link& link = link_;
    const uint32_t place = produced_;
    Slot& slot = link.outgoing.slots[place % slot_count];
    DataCursor cursor = cursor_;
    std::byte* bytes = link.outgoing.payload_of(slot, payload, cursor);
    const uint32_t in_flight = place - consumed();
    if (in_flight == slot_count || cursor.position() - data_consumed_ > data_size) [[unlikely]]
        return Transmit::blocked;

    const bool is_last = end == message.length;
    sent_[place % slot_count] = {.payload = bytes,
                                 .data_end = cursor.position(),
                                 .response_size = static_cast<uint16_t>(message.has_response() ? end - work.sent : 0),
                                 .is_last = is_last};
    if (!fill(bytes)) [[unlikely]]
        return Transmit::bad_key;
    slot.header = {.opcode = message.opcode,
                   .flags = message.flags,
                   .payload = payload,
                   .length = message.length,
                   .key = message.key,
                   .immediate = message.immediate};
    slot.address = message.address;
    work.sent = end;
    cursor_ = cursor;
    slot.sequence.store(++produced_, std::memory_order_release);
    if (in_flight + 1 + lookahead < slot_count)
        prepare_to_write(link.outgoing.slots[(place + 1 + lookahead) % slot_count]);
    link.alert_peer();
    return is_last ? Transmit::sent : Transmit::partial;
}

}  // namespace dapl::shm
