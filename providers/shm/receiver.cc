#include "providers/shm/receiver.h"

namespace dapl::shm {

bool Receiver::is_sound_whole(const Request& request, uint32_t payload) {
    const uint8_t way = request.flags & (Header::by_reference | Header::placed);
    if (request.is_atomic()) return way == 0 && request.length == sizeof(uint64_t) && payload == sizeof(Operands);
    if (way == Header::placed) return request.is_write() && payload == 0;
    return way == Header::by_reference && (request.is_send() || request.is_write()) && request.length >= tail_size &&
           payload >= tail_size && payload <= sizeof(Reference);
}

void Receiver::resume() {
    if (state_ != State::rnr) return;
    state_ = State::running;
    link_.own.lacks_receive.store(0, std::memory_order_relaxed);
}

/// Returns whether the keys allowed it. The response takes the place of the payload.
bool Receiver::respond(const Request& request, std::byte* payload, uint32_t size) {
    if (!request.is_atomic()) return gather(link_.keys, responder_.target(request), payload, size);
    Operands operands{};
    std::memcpy(&operands, payload, sizeof operands);
    const std::optional<uint64_t> word = responder_.apply(request, operands[0], operands[1]);
    if (word) std::memcpy(payload, &*word, sizeof *word);
    return word.has_value();
}

bool Receiver::refuse(Admission admission) {
    state_ = admission == Admission::rnr ? State::rnr : State::stopped;
    if (admission == Admission::rnr) {
        link_.own.lacks_receive.store(1, std::memory_order_relaxed);
        return false;
    }
    link_.own.consumed = link_.consumed;
    if (admission == Admission::garbage) {
        link_.break_on_garbage();
    } else {
        link_.send_nak(responder_.nak());
        responder_.report_nak();
    }
    return false;
}

/// Reads a message by reference out of the peer's buffers.
bool Receiver::fetch(const Request& request, std::span<const std::byte> payload) {
    Reference reference;
    std::memcpy(&reference, payload.data(), payload.size());
    const auto segments =
        std::span{reference.segments}.first((payload.size() - tail_size) / sizeof(transport::Segment));
    const Range source{segments, DAT_MEM_PRIV_LOCAL_READ_FLAG, link_.peer_scope, 0};

    std::unique_lock pin{link_.keys};
    Iov targets;
    const bool is_allowed = targets.resolve(link_.keys, responder_.target(request), request.length);
    const bool is_copied =
        is_allowed && link_.may_copy() && read_with_help(targets, source, request.length, reference.tail.data());
    pin.unlock();

    if (is_copied || !is_allowed)
        return responder_.finish(request, request.length, is_allowed) || refuse(Admission::refused);
    if (link_.peer.state != is_open) {
        stop();  // Its hang-up follows.
        return false;
    }
    // The peer sends it again through the lane, into the same receive, or finds that it has freed the key.
    link_.own.reads_buffers = link_.process->allows_copies() ? 1 : 0;
    link_.own.declined = end_;
    return true;
}

/// Copies the message's bytes from the source's offset up to `end`.
bool Receiver::read(const Iov& targets, Range source, uint32_t end) const {
    while (source.offset < end) {
        const uint32_t size = std::min(end - source.offset, copy_limit);
        Iov part{targets.entries(), source.offset, source.offset + size};
        part.split_tail();
        if (!link_.copy(Direction::read, part, source, size)) return false;
        source.offset += size;
    }
    return true;
}

/// Two processors copy twice as fast as one. A sender that is not polling, or may not copy, leaves it all to this side.
bool Receiver::read_with_help(const Iov& targets, const Range& source, uint32_t length, const std::byte* tail) {
    Share& share = link_.own.share;
    const uint32_t body = length - tail_size;
    const uint32_t shared = std::min(body / 2, copy_limit);
    const Iov offer{targets.entries(), 0, shared};
    std::ranges::copy(offer.entries(), share.ranges.begin());
    share.count.store(offer.entries().size(), std::memory_order_relaxed);
    share.length.store(shared, std::memory_order_relaxed);
    share.offered = end_;
    Range rest = source;
    rest.offset = shared;
    const bool is_copied = read(targets, rest, body);
    const bool is_claimed = share.offered.exchange(0) == 0;
    if (is_claimed) link_.keys.await_peer();
    if (!is_copied || ((!is_claimed || link_.peer.share.done != end_) && !read(targets, source, shared))) return false;
    const Iov end{targets.entries(), body, length};
    for (const iovec& each : end.entries())
        place(static_cast<std::byte*>(each.iov_base), std::exchange(tail, tail + each.iov_len), each.iov_len);
    return true;
}

}  // namespace dapl::shm
