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
        requester_.post(request);
        if (requester_.issued() < requester_.size()) progress();
        note_awaited();
    }
    /// Whether progress() would find something that is waited for. It needs no lock.
    [[nodiscard]] bool has_work() const {
        const Awaited awaited = awaited_.load(std::memory_order_relaxed);
        return awaited != Awaited::nothing &&
               (link_.peer.consumed.load(std::memory_order_relaxed) != consumed() ||
                (awaited == Awaited::fetch && link_.peer.share.offered.load(std::memory_order_relaxed) != 0));
    }
    /// Returns whether the peer had consumed anything.
    [[gnu::noinline]] bool progress();
    /// Completes what the peer has done or refused, and flushes the rest.
    void stop();
    /// Gives back the pages of the data ring, if they are not in use.
    void trim();

    /// For the requester.
    Transmit transmit(Work& work, Range local);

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
    enum class Awaited : uint8_t { nothing, ack, fetch };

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
    void note_awaited() {
        const Awaited awaited = awaits_fetch_ ? Awaited::fetch : Awaited::ack;
        awaited_.store(requester_.is_awaited() && !is_stopped() ? awaited : Awaited::nothing,
                       std::memory_order_relaxed);
    }
    [[nodiscard]] bool is_stopped() const { return requester_.has_failed() || has_seen_garbage_; }

    /// Fills a slot that stands for `size` more bytes of the request. `fill(slot, payload)` returns false if a local
    /// key is bad.
    template <class Fill>
    Transmit publish(Work& work, uint8_t flags, uint32_t payload, uint32_t size, Fill fill);
    /// Has the kernel copy it between the processes, once. Returns nothing where it is to go through the ring after
    /// all.
    [[gnu::noinline]] std::optional<Transmit> transmit_by_copy(Work& work, Range local);
    Transmit transmit_by_reference(Work& work, Range local);
    bool copy_directly(const Message& message, Range local);
    [[gnu::noinline]] void help();
    bool retire();

    Link& link_;
    Requester<Sender> requester_;
    std::atomic<Awaited> awaited_{};
    std::atomic<uint32_t> consumed_{};
    uint32_t produced_{};
    DataCursor cursor_;
    uint32_t data_consumed_{};
    uint32_t data_trimmed_{};
    bool awaits_fetch_{};  ///< Nothing follows a send by reference, which the peer may decline.
    bool has_seen_garbage_{};
    std::array<Sent, slot_count> sent_;
};

inline bool Sender::may_copy(const Message& message) const {
    if (message.opcode == Opcode::read) return link_.process->is_readable();
    if (message.opcode != Opcode::write || message.length == 0 || !link_.process->is_writable()) return false;
    // One with immediate data needs a slot in any case.
    if (message.needs_receive()) return message.length > ring_limit;
    return message.length > polled_write_limit || link_.peer.is_polling.load(std::memory_order_relaxed) == 0;
}

inline Transmit Sender::transmit(Work& work, Range local) {
    if (awaits_fetch_ || has_seen_garbage_) return Transmit::blocked;
    const Message& message = work.message;
    if (message.length > ring_limit || may_copy(message)) {
        if (const std::optional<Transmit> result = transmit_by_copy(work, local)) return *result;
    }

    Transmit result{};
    do {
        const uint32_t size = std::min(message.length - work.sent, max_fragment);
        local.offset = work.sent;
        result =
            publish(work, 0, message.is_atomic() ? sizeof work.operands : size, size, [&](Slot&, std::byte* payload) {
                if (message.is_atomic()) std::memcpy(payload, &work.operands, sizeof work.operands);
                return gather(link_.keys, local, payload, message.has_response() ? 0 : size);
            });
    } while (result == Transmit::sent && work.sent < message.length);
    return result;
}

template <class Fill>
Transmit Sender::publish(Work& work, uint8_t flags, uint32_t payload, uint32_t size, Fill fill) {
    Lane& lane = link_.outgoing;
    Slot& slot = lane.slots[produced_ % slot_count];
    DataCursor cursor = cursor_;
    std::byte* bytes = lane.payload_of(slot, payload, cursor);
    const uint32_t in_flight = produced_ - consumed();
    if (in_flight == slot_count || cursor.position() - data_consumed_ > data_size) return Transmit::blocked;

    const Message& message = work.message;
    slot.address = message.address;
    if (!fill(slot, bytes)) return Transmit::bad_key;
    slot.header = {.opcode = message.opcode,
                   .flags = static_cast<uint8_t>(message.flags | flags),
                   .payload = payload,
                   .length = message.length,
                   .key = message.key,
                   .immediate = message.immediate};
    work.sent += size;
    sent_[produced_ % slot_count] = {.payload = bytes,
                                     .data_end = cursor.position(),
                                     .response_size = static_cast<uint16_t>(message.has_response() ? size : 0),
                                     .is_last = work.sent == message.length};
    cursor_ = cursor;
    slot.sequence.store(++produced_, std::memory_order_release);
    if (in_flight + 1 + lookahead < slot_count) prepare_to_write(lane.slots[(produced_ + lookahead) % slot_count]);
    link_.alert_peer();
    return Transmit::sent;
}

}  // namespace dapl::shm
