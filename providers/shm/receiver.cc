#include "providers/shm/receiver.h"

namespace dapl::shm {
namespace {

constexpr uint32_t min_to_share = 64 * 1024;

}  // namespace

[[gnu::flatten]] uint32_t Receiver::progress() {
    // The bound keeps a busy peer from holding this thread for ever. It rings the doorbell again if it must.
    uint32_t count = 0;
    for (bool has_more = has_work(); has_more;) {
        const uint32_t position = cursor_.position();
        const auto sequence = static_cast<uint32_t>(consumed_ + 1);
        if (consume(*next_.load(std::memory_order_relaxed), sequence)) {
            ++consumed_;
            next_.store(&link_.incoming.slots[sequence % slot_count], std::memory_order_relaxed);
            stale_sequence_.store(consumed_ < slot_count ? 0 : sequence + 1 - slot_count, std::memory_order_relaxed);
            ++count;
        }
        has_more = count < slot_count && has_work();
        // The data ring is short, so the sender gets its room back at once.
        if (count == 0 || (has_more && cursor_.position() == position)) continue;
        link_.own.consumed.store(static_cast<uint32_t>(consumed_), std::memory_order_release);
        link_.alert_peer();
    }
    return count;
}

void Receiver::resume() {
    if (state_ != State::rnr) return;
    state_ = State::running;
    progress();
}

bool Receiver::is_sound(const Header& header) const {
    const uint32_t offset = responder_.offset();
    if (header.opcode == Opcode::fetch_add || header.opcode == Opcode::compare_swap) {
        return header.flags <= Message::solicited && header.length == sizeof(uint64_t) &&
               header.payload == sizeof(Operands);
    }
    if (header.has(Header::by_reference)) {
        return header.opcode == Opcode::send && header.payload % sizeof(iovec) == 0 &&
               header.payload <= max_segments * sizeof(iovec);
    }
    if (header.has(Header::placed)) return header.opcode == Opcode::write && header.payload == 0;
    return header.opcode >= Opcode::send && header.opcode <= Opcode::read &&
           header.payload == std::min(header.length - offset, max_fragment);
}

bool Receiver::consume(Slot& slot, uint32_t sequence) {
    const Header header = slot.header;
    const Message message{.opcode = header.opcode,
                          .flags = static_cast<uint8_t>(header.flags & Message::all_flags),
                          .length = header.length,
                          .key = header.key,
                          .immediate = header.immediate,
                          .address = slot.address};
    std::atomic_signal_fence(std::memory_order_seq_cst);  // From here on, only the copy is read.
    if (slot.sequence != sequence || !is_sound(header)) return refuse(Admission::garbage);

    const bool is_fragment = !header.has(Header::by_reference) && !header.has(Header::placed) && !message.is_atomic();
    const uint32_t size = is_fragment ? header.payload : message.length;
    if (const Admission admission = responder_.admit(message, size); admission != Admission::admitted)
        return refuse(admission);

    std::byte* payload = link_.incoming.payload_of(slot, header.payload, cursor_);
    if (header.has(Header::by_reference)) return fetch(message, header, payload, sequence);
    const bool is_allowed = header.has(Header::placed) || carry_out(message, payload, size);
    return responder_.finish(message, size, is_allowed) || refuse(Admission::refused);
}

/// Returns whether the keys allowed it. A response takes the place of the payload.
bool Receiver::carry_out(const Message& message, std::byte* payload, uint32_t size) {
    if (!message.has_response()) return scatter(link_.keys, responder_.target(message), payload, size);
    if (!message.is_atomic()) return gather(link_.keys, responder_.target(message), payload, size);
    Operands operands{};
    std::memcpy(&operands, payload, sizeof operands);
    const bool is_allowed = responder_.apply(message, operands);
    std::memcpy(payload, &operands, sizeof operands);
    return is_allowed;
}

bool Receiver::refuse(Admission admission) {
    state_ = admission == Admission::rnr ? State::rnr : State::stopped;
    if (admission == Admission::rnr) return false;
    link_.own.consumed = static_cast<uint32_t>(consumed_);
    if (admission == Admission::garbage) {
        link_.break_on_garbage();
    } else {
        link_.send_nak(responder_.nak());
        responder_.report_refusal();
    }
    return false;
}

/// Reads a send by reference out of the peer's buffers.
bool Receiver::fetch(const Message& message, const Header& header, const std::byte* list, uint32_t sequence) {
    std::array<iovec, max_segments> storage;
    std::memcpy(storage.data(), list, header.payload);
    const std::span sources{storage.data(), header.payload / sizeof(iovec)};
    PeerProcess& process = *link_.process;
    // A peer that has closed has its buffers back, and what they held may be gone. Its hang-up follows.
    const auto is_peer_open = [&] { return link_.peer.state == is_open; };

    std::unique_lock pin{link_.keys};
    Pieces buffers;
    const bool is_allowed = buffers.resolve(link_.keys, responder_.target(message), message.length);
    bool is_copied = is_allowed && is_peer_open() && process.is_readable();
    if (is_copied && header.has(Header::will_help) && buffers.pieces().size() == 1 && sources.size() == 1 &&
        message.length >= min_to_share) {
        is_copied = read_with_help(buffers.pieces()[0], sources[0], message.address, sequence);
    } else if (is_copied) {
        buffers.split_tail();
        is_copied = process.read(buffers.pieces(), sources, message.length);
    }
    pin.unlock();

    if (is_allowed && !is_peer_open()) {
        stop();
        return false;
    }
    if (is_copied || !is_allowed)
        return responder_.finish(message, message.length, is_allowed) || refuse(Admission::refused);
    // The peer sends it again through the ring, into the same receive.
    link_.own.reads_buffers = process.is_readable() ? 1 : 0;
    link_.own.declined = sequence;
    return true;
}

/// Two processors copy twice as fast as one. A sender that is not polling leaves it all to this side.
bool Receiver::read_with_help(iovec target, iovec source, uint64_t last_word, uint32_t sequence) {
    auto* bytes = static_cast<std::byte*>(target.iov_base);
    const auto read = [&](size_t from, size_t to) {
        const iovec local{bytes + from, to - from};
        const iovec remote{static_cast<std::byte*>(source.iov_base) + from, to - from};
        return link_.process->read({&local, 1}, {&remote, 1}, to - from);
    };

    Share& share = link_.own.share;
    const size_t body = target.iov_len - tail_size;
    const auto shared = static_cast<uint32_t>(std::min<size_t>(target.iov_len / 2, copy_limit));
    share.address = reinterpret_cast<uintptr_t>(bytes);
    share.length = shared;
    share.offered = sequence;
    const bool is_copied = read(shared, body);
    const bool is_claimed = share.offered.exchange(0) == 0 && sequence != 0;
    if (is_claimed) link_.keys.await_peer();
    if (!is_copied || ((!is_claimed || link_.peer.share.done != sequence) && !read(0, shared))) return false;
    place(bytes + body, reinterpret_cast<const std::byte*>(&last_word), tail_size);
    return true;
}

}  // namespace dapl::shm
