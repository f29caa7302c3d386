#include "providers/shm/responder.h"

namespace dapl::shm {
namespace {

constexpr uint32_t min_to_share = 64 * 1024;

}  // namespace

bool Responder::drain() {
    const uint32_t before = consumed_;

    // The bound keeps a busy peer from holding this thread for ever. It rings again if it must.
    for (uint32_t budget = slot_count; budget > 0 && !is_stopped_ && !stall_.is_linked(); --budget) {
        Slot& slot = next_slot();
        if (slot.sequence == previous_lap()) break;
        const uint32_t position = cursor_.position();
        const Outcome outcome = consume(slot);
        is_stopped_ = outcome == Outcome::failed;
        if (outcome != Outcome::done) break;
        step();
        if (cursor_.position() != position) publish();
    }
    publish();
    return consumed_ != before;
}

bool Responder::is_sound(const Header& header) const {
    if (header.payload > max_fragment || (offset_ > 0 && header.length != length_)) return false;
    if (header.kind == SlotKind::fetch_add || header.kind == SlotKind::compare_swap) {
        return offset_ == 0 && header.flags <= Header::solicited && header.length == sizeof(uint64_t) &&
               header.payload == sizeof(AtomicWords);
    }
    if ((header.flags & Header::by_reference) != 0) {
        return header.kind == SlotKind::send && offset_ == 0 && header.payload % sizeof(iovec) == 0 &&
               header.payload <= max_segments * sizeof(iovec);
    }
    if ((header.flags & Header::placed) != 0) return header.kind == SlotKind::write && offset_ == 0;
    const bool is_known =
        header.kind == SlotKind::send || header.kind == SlotKind::write || header.kind == SlotKind::read;
    return is_known && header.payload == std::min(header.length - offset_, max_fragment);
}

Responder::Outcome Responder::consume(Slot& slot) {
    const bool is_in_turn = slot.sequence == consumed_ + 1;
    Fragment fragment{slot.header, slot.address, nullptr};
    std::atomic_signal_fence(std::memory_order_seq_cst);  // From here on, only the copy is read.
    if (!is_in_turn || !is_sound(fragment.header)) {
        link_.break_on_garbage();
        return Outcome::failed;
    }

    const bool needs_receive = fragment.header.kind == SlotKind::send || fragment.has(Header::with_immediate);
    if (needs_receive && !has_receive_) {
        has_receive_ = receives_.take(receive_);
        if (!has_receive_) {
            receives_.wait(stall_);
            return Outcome::waiting;
        }
    }

    fragment.payload = lane_.payload_of(slot, fragment.header.payload, cursor_);
    length_ = fragment.header.length;
    const Outcome outcome = carry_out(fragment);
    if (outcome != Outcome::done || offset_ < length_) return outcome;
    offset_ = 0;
    return needs_receive ? complete_receive(fragment) : outcome;
}

Responder::Outcome Responder::carry_out(const Fragment& fragment) {
    if (fragment.header.kind == SlotKind::send) {
        if (length_ > receive_.capacity) return fail_receive(DAT_DTO_ERR_LOCAL_LENGTH);
        return fragment.has(Header::by_reference) ? fetch(fragment) : fill_receive(fragment);
    }
    // As on a card, an empty RDMA operation needs no key.
    if (length_ > 0 && !fragment.has(Header::placed)) return access_memory(fragment);
    offset_ = length_;
    return Outcome::done;
}

Responder::Outcome Responder::fill_receive(const Fragment& fragment) {
    std::unique_lock lock{link_.keys.lock()};
    Pieces buffers;
    if (!buffers.resolve(link_.keys.keys(), receive_.segments(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG, receives_.scope(),
                         offset_, fragment.header.payload)) {
        lock.unlock();
        return fail_receive(DAT_DTO_ERR_LOCAL_PROTECTION);
    }
    buffers.scatter(fragment.payload);
    offset_ += fragment.header.payload;
    return Outcome::done;
}

/// Two processors copy twice as fast as one. A sender that is not polling leaves it all to this side.
bool Responder::read_with_help(iovec target, iovec source, uint64_t last_word) {
    auto* bytes = static_cast<std::byte*>(target.iov_base);
    const auto read = [&](size_t from, size_t to) {
        const iovec local{bytes + from, to - from};
        const iovec remote{static_cast<std::byte*>(source.iov_base) + from, to - from};
        return link_.process.read({&local, 1}, {&remote, 1}, to - from);
    };

    Share& share = link_.own.share;
    const uint32_t sequence = consumed_ + 1;
    const size_t body = length_ - tail_size;
    const uint32_t shared = std::min(length_ / 2, copy_limit);
    share.address = reinterpret_cast<uintptr_t>(bytes);
    share.length = shared;
    share.offered = sequence;
    const bool is_copied = read(shared, body);
    const bool is_claimed = share.offered.exchange(0) == 0 && sequence != 0;
    if (is_claimed) link_.keys.wait_until_idle(helper_);
    if (!is_copied || ((!is_claimed || link_.peer.share.done != sequence) && !read(0, shared))) return false;
    Pieces::place(bytes + body, reinterpret_cast<const std::byte*>(&last_word), tail_size);
    return true;
}

Responder::Outcome Responder::fetch(const Fragment& fragment) {
    std::array<iovec, max_segments> remote;
    std::memcpy(remote.data(), fragment.payload, fragment.header.payload);

    std::unique_lock lock{link_.keys.lock()};
    Pieces buffers;
    if (!buffers.resolve(link_.keys.keys(), receive_.segments(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG, receives_.scope(), 0,
                         length_)) {
        lock.unlock();
        return fail_receive(DAT_DTO_ERR_LOCAL_PROTECTION);
    }
    // A peer that has closed has its buffers back, and what they held may be gone. Its hang-up follows.
    const auto is_peer_open = [&] { return link_.peer.state == is_open; };
    const auto read = [&](std::span<const iovec> sources) {
        if (fragment.has(Header::will_help) && buffers.pieces().size() == 1 && sources.size() == 1 &&
            length_ >= min_to_share)
            return read_with_help(buffers.pieces()[0], sources[0], fragment.address);
        buffers.split_tail();
        return link_.process.read(buffers.pieces(), sources, length_);
    };
    const bool is_copied =
        is_peer_open() && link_.process.is_readable() && read({remote.data(), fragment.header.payload / sizeof(iovec)});
    if (!is_peer_open()) return Outcome::failed;

    if (is_copied) {
        offset_ = length_;
    } else {
        // The peer sends it again through the ring, into the same receive.
        link_.own.reads_buffers = link_.process.is_readable() ? 1 : 0;
        link_.own.declined = consumed_ + 1;
    }
    return Outcome::done;
}

Responder::Outcome Responder::access_memory(const Fragment& fragment) {
    const SlotKind kind = fragment.header.kind;
    const bool is_atomic = kind != SlotKind::write && kind != SlotKind::read;
    transport::AccessFlags access =
        kind == SlotKind::write ? DAT_MEM_PRIV_REMOTE_WRITE_FLAG : DAT_MEM_PRIV_REMOTE_READ_FLAG;
    if (is_atomic) access = DAT_IB_MEM_PRIV_REMOTE_ATOMIC;

    std::unique_lock lock{link_.keys.lock()};
    const uint64_t address =
        link_.keys.keys().resolve(fragment.header.key, fragment.address, length_, access, link_.scope);
    if (address == 0 || (is_atomic && address % sizeof(uint64_t) != 0)) {
        lock.unlock();
        return refuse_access();
    }

    auto* memory = reinterpret_cast<std::byte*>(address) + offset_;
    if (is_atomic) {
        AtomicWords words{};
        std::memcpy(&words, fragment.payload, sizeof words);
        words.operand = change_word(address, kind == SlotKind::fetch_add, words.operand, words.swap);
        std::memcpy(fragment.payload, &words, sizeof words);
    } else if (kind == SlotKind::write) {
        Pieces::place(memory, fragment.payload, fragment.header.payload);
    } else {
        std::memcpy(fragment.payload, memory, fragment.header.payload);
    }
    offset_ += is_atomic ? length_ : fragment.header.payload;
    return Outcome::done;
}

Responder::Outcome Responder::complete_receive(const Fragment& fragment) {
    transport::Completion completion{receive_.id,
                                     DAT_DTO_SUCCESS,
                                     link_.scope.queue,
                                     length_,
                                     fragment.header.immediate,
                                     transport::Arrival::message,
                                     fragment.has(Header::solicited)};
    if (fragment.has(Header::with_immediate)) completion.arrival = transport::Arrival::write_immediate;
    if (fragment.has(Header::with_invalidate)) {
        if (!link_.keys.invalidate(fragment.header.key, link_.scope)) return refuse_access();
        completion.arrival = transport::Arrival::message_invalidate;
        completion.immediate = fragment.header.key;
    }
    has_receive_ = false;
    link_.host.complete(completion);
    return Outcome::done;
}

Responder::Outcome Responder::fail_receive(DAT_DTO_COMPLETION_STATUS status) {
    link_.own.consumed = consumed_;
    link_.break_off(DAT_DTO_ERR_REMOTE_RESPONDER);
    has_receive_ = false;
    link_.host.complete({receive_.id, status, link_.scope.queue});
    return Outcome::failed;
}

Responder::Outcome Responder::refuse_access() {
    log(Level::warn, "breaking an shm connection: its peer used a key, a range or a right that it does not have");
    link_.own.consumed = consumed_;
    link_.break_off(DAT_DTO_ERR_REMOTE_ACCESS);
    link_.host.fault(transport::Fault::qp_error, link_.owner);
    return Outcome::failed;
}

void Responder::stop() {
    is_stopped_ = true;
    stall_.unlink();
    if (std::exchange(has_receive_, false)) link_.host.complete({receive_.id, DAT_DTO_ERR_FLUSHED, link_.scope.queue});
}

}  // namespace dapl::shm
