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

    void post(const Request& request) {
        // A direct copy needs an empty lane, which a small message does not stop to look for.
        if (may_copy(request)) progress(link_.peer.consumed);
        if (!requester_.post(request)) [[unlikely]] {
            progress(link_.peer.consumed);
            requester_.issue();
        }
    }

    // These two need no lock.
    [[nodiscard]] bool is_lane_empty() const { return retired() == produced(); }
    /// Whether progress() has anything to do, once the peer has consumed up to that position.
    [[nodiscard]] bool has_work(uint64_t acked) const {
        return acked > retired() || (awaits_fetch() && link_.peer.share.offered.load(std::memory_order_relaxed) != 0);
    }
    /// Returns whether the peer had consumed anything.
    bool progress(uint64_t acked) { return has_work(acked) && take_ack(acked); }
    /// It changes while the peer is working on our requests.
    [[nodiscard]] uint64_t position() const;
    /// Completes what the peer has done or refused, and flushes the rest.
    void stop();
    /// Gives back the pages of the lane, if they are not in use.
    void trim();

    /// For the requester.
    Transmit transmit(Send& work, const Request& request, const Range& local);

private:
    /// Up to here, two copies through the lane beat a system call and a wait for the lane to empty.
    static constexpr uint32_t ring_limit = 64 * 1024;
    /// A lane that its peer keeps empty stays within about this much memory.
    static constexpr uint32_t short_lap = 16 * 1024;
    /// The cache lines that the next records will use are taken this far ahead, while earlier ones travel.
    static constexpr uint32_t lookahead = 2 * 1024;

    /// A WQE's link_state.
    enum : uint8_t {
        is_new,
        is_placed,    ///< Its data has been copied directly.
        avoids_copy,  ///< A direct copy has failed, so the data goes through the lane, and the peer judges it.
    };

    [[nodiscard]] uint64_t retired() const { return retired_.load(std::memory_order_relaxed); }
    [[nodiscard]] uint64_t produced() const { return link_.produced.load(std::memory_order_relaxed); }
    [[nodiscard]] bool may_copy(const Request& request) const;
    [[nodiscard]] bool awaits_fetch() const { return awaits_fetch_.load(std::memory_order_relaxed); }

    /// Adds a record that stands for the request up to byte `sent`. `fill(payload)` returns false if a local key is
    /// bad.
    template <class Fill>
    Transmit publish(Send& work, const Request& request, uint8_t flags, uint32_t payload, uint32_t sent, Fill fill);
    /// Has the kernel copy it between the processes, once. Returns nothing where it is to go through the lane after
    /// all.
    std::optional<Transmit> transmit_by_copy(Send& work, const Request& request, const Range& local);
    Transmit transmit_by_reference(Send& work, const Request& request, const Range& local);
    bool copy_directly(const Request& request, Range local);
    void help();
    bool take_ack(uint64_t acked);
    void retire(uint64_t acked);
    /// Takes the response in the record at `position`, and moves that on. Returns false if it ends after `acked`.
    bool take_response(uint64_t& position, uint64_t acked);

    Link& link_;
    Requester<Sender> requester_;
    std::atomic<uint64_t> retired_{};  ///< The lane is free up to here.
    uint64_t prepared_{};
    uint64_t trimmed_{};
    std::atomic<bool> awaits_fetch_{};  ///< Nothing follows a message by reference, which the peer may decline.
};

inline bool Sender::may_copy(const Request& request) const {
    if (request.operation == Operation::read) return link_.may_copy();
    if (!request.is_write() || request.length == 0 || !link_.may_copy()) return false;
    const auto is_set = [](const std::atomic<uint32_t>& flag) { return flag.load(std::memory_order_relaxed) != 0; };
    // Two sides that are both polling copy half of a large write each.
    if (request.length > ring_limit)
        return !is_set(link_.peer.is_polling) || !is_set(link_.own.is_polling) || !link_.peer_fetches();
    // A polling peer places a small one sooner than a system call would, and immediate data needs a record in any case.
    return !is_set(link_.peer.is_polling) && !request.needs_receive();
}

inline Transmit Sender::transmit(Send& work, const Request& request, const Range& local) {
    if (awaits_fetch()) [[unlikely]]
        return Transmit::blocked;
    if (local.offset == 0 && (request.length > ring_limit || may_copy(request))) [[unlikely]] {
        if (const std::optional<Transmit> result = transmit_by_copy(work, Request{request}, Range{local}))
            return *result;
    }
    const uint32_t size = std::min(request.length - local.offset, max_fragment);
    const uint32_t payload = request.is_atomic() ? sizeof(Operands) : size;
    return publish(work, request, 0, payload, local.offset + size, [&](std::byte* bytes) {
        if (request.is_atomic()) std::memcpy(bytes, Operands{request.operand, request.swap}.data(), sizeof(Operands));
        return gather(link_.keys, local, bytes, request.has_response() ? 0 : size);
    });
}

template <class Fill>
Transmit Sender::publish(Send& work, const Request& request, uint8_t flags, uint32_t payload, uint32_t sent,
                         Fill fill) {
    Link& link = link_;
    Lane& lane = link.outgoing;
    const bool is_last = sent == request.length;
    const uint64_t start = produced();
    const bool is_alone = is_last && start == std::max(retired(), link.acked.load(std::memory_order_relaxed));
    const bool starts_over = is_alone && !request.has_response() && start % lane_size >= short_lap;
    const uint64_t end = end_of_record(start, payload, starts_over);
    const uint64_t limit = retired() + lane_size;
    if (end + sizeof(Header) > limit) [[unlikely]]
        return Transmit::blocked;

    Header& next = lane.at(end);
    next.flags.store(0, std::memory_order_relaxed);
    next.acked.store(0, std::memory_order_relaxed);
    Header& header = lane.at(start);
    if (!fill(header.payload_of(payload))) [[unlikely]]
        return Transmit::bad_key;
    header.acked.store(link.consumed, std::memory_order_release);
    link.owes_ack.store(false, std::memory_order_relaxed);
    header.operation = request.operation;
    header.payload = static_cast<uint16_t>(payload);
    header.length = request.length;
    header.key = request.rkey;
    header.immediate = request.immediate;
    header.address = request.remote_address;
    flags |=
        (request.flags & Header::solicited) | (starts_over ? Header::starts_over : 0) | (is_alone ? Header::alone : 0);
    header.flags.store(flags | Header::filled, std::memory_order_release);
    work.sent = sent;
    work.link_end = end;
    link.produced.store(end, std::memory_order_relaxed);
    link.alert_peer();

    const uint64_t until = std::min(end + lookahead, limit);
    uint64_t line = std::max(prepared_, end + sizeof(Header));
    for (; line < until; line += cache_line) prepare_to_write(&lane.at(line));
    prepared_ = line;
    if (!is_last) return Transmit::partial;
    return request.has_response() || (flags & Header::by_reference) != 0 ? Transmit::sent : Transmit::copied;
}

}  // namespace dapl::shm
