// Carries a QP's requests to its peer. The QP's lock guards it.
//
// Where the kernel allows it, this thread copies an RDMA read itself, and a write unless a polling peer would be
// quicker. Everything else goes into the lane, for the peer to carry out, and completes when the peer has consumed it.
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

    // These two need no lock.
    /// Whether progress() would find something that is waited for.
    [[nodiscard]] bool has_work() const {
        return requester_.is_awaited() &&
               (link_.peer.consumed.load(std::memory_order_relaxed) != consumed() ||
                (awaits_fetch() && link_.peer.share.offered.load(std::memory_order_relaxed) != 0));
    }
    /// The same for one of a consumer's many polls. A look at the peer's count takes that cache line away from the
    /// peer, whose answer then waits for it. So while an answer is likely to bring the ACK, this does not look.
    bool poll() {
        if (!requester_.is_awaited()) return false;
        const uint32_t polls = polls_to_skip_.load(std::memory_order_relaxed);
        if (polls == 0) return has_work();
        polls_to_skip_.store(polls - 1, std::memory_order_relaxed);
        return has_riding_ack();
    }

    /// Returns whether the peer had consumed anything. A consumer that polls again may be content with the ACK that
    /// came on a slot.
    bool progress(bool polls_again = false);
    /// It changes while the peer is working on our requests.
    [[nodiscard]] uint64_t position() const;
    /// Completes what the peer has done or refused, and flushes the rest.
    void stop();
    /// Gives back the pages of the data ring, if they are not in use.
    void trim();

    /// For the requester.
    Transmit transmit(Work& work, const Message& message, const Range& local);

private:
    /// Up to here, two copies through the ring beat a system call and a wait for the lane to empty.
    static constexpr uint32_t ring_limit = 64 * 1024;

    /// About as many as fit into a round trip.
    static constexpr uint32_t polls_for_an_answer = 48;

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
    [[nodiscard]] bool has_riding_ack() const {
        return static_cast<int32_t>(link_.acked.load(std::memory_order_relaxed) - consumed()) > 0;
    }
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
    /// Takes the cache lines that a next payload of this size would use, while this one travels.
    void prepare_data_ring(uint32_t payload);
    bool copy_directly(const Message& message, Range local);
    [[gnu::noinline]] void help();
    bool retire(uint32_t until);
    [[gnu::noinline]] bool take_response(const Sent& sent);

    Link& link_;
    Requester<Sender> requester_;
    std::atomic<uint32_t> consumed_{};
    uint32_t produced_{};
    uint32_t last_acked_{};  ///< What the newest slot said.
    std::atomic<uint32_t> polls_to_skip_{};
    DataCursor cursor_;
    uint32_t data_consumed_{};
    uint32_t data_trimmed_{};
    std::atomic<bool> awaits_fetch_{};  ///< Nothing follows a message by reference, which the peer may decline.
    std::array<Sent, slot_count> sent_;
};

inline bool Sender::may_copy(const Message& message) const {
    if (message.opcode == Opcode::read) return link_.may_copy(Direction::read);
    if (message.opcode != Opcode::write || message.length == 0 || !link_.may_copy(Direction::write)) return false;
    const auto is_set = [](const std::atomic<uint32_t>& flag) { return flag.load(std::memory_order_relaxed) != 0; };
    // Two sides that are both polling copy half of a large write each.
    if (message.length > ring_limit)
        return !is_set(link_.peer.is_polling) || !is_set(link_.own.is_polling) || !link_.peer_fetches();
    // A polling peer places a small one sooner than a system call would, and immediate data needs a slot in any case.
    return !is_set(link_.peer.is_polling) && !message.needs_receive();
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

inline void Sender::prepare_data_ring(uint32_t payload) {
    constexpr uint32_t max_size = 4096;
    const uint32_t start = cursor_.position();
    const uint32_t size = std::min({payload, max_size, data_size - (start - data_consumed_)});
    for (uint32_t offset = 0; offset < size; offset += cache_line)
        prepare_to_write(&link_.outgoing.data[(start + offset) % data_size]);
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
                   .payload = static_cast<uint16_t>(payload),
                   .length = message.length,
                   .key = message.key,
                   .immediate = message.immediate,
                   .acked = link.consumed};
    slot.address = message.address;
    work.sent = end;
    cursor_ = cursor;
    slot.sequence.store(++produced_, std::memory_order_release);
    link.alert_peer();
    // A post that follows a message from the peer is likely to be answered in its turn.
    const bool is_answer = std::exchange(last_acked_, link.consumed) != link.consumed;
    polls_to_skip_.store(is_answer ? polls_for_an_answer : 0, std::memory_order_relaxed);
    if (in_flight + 1 + lookahead < slot_count)
        prepare_to_write(&link.outgoing.slots[(place + 1 + lookahead) % slot_count]);
    if (payload > slot.data.size() && is_last) prepare_data_ring(payload);
    return is_last ? Transmit::sent : Transmit::partial;
}

}  // namespace dapl::shm
