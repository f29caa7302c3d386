#include "providers/shm/sender.h"

#include <sys/mman.h>

namespace dapl::shm {

[[gnu::flatten]] bool Sender::take_ack(uint64_t acked) {
    if (requester_.has_failed()) return false;
    if (awaits_fetch()) help();
    if (acked <= retired()) return false;
    retire(acked);
    requester_.issue();
    return true;
}

void Sender::retire(uint64_t acked) {
    if (acked > produced()) {
        requester_.halt();
        return link_.break_on_garbage();
    }
    // Nothing follows a message by reference, so only the newest record can be one.
    const bool is_fetched = awaits_fetch() && acked == produced();
    const bool is_declined = is_fetched && link_.peer.declined == acked;
    if (is_fetched) awaits_fetch_ = false;
    const uint64_t done = is_declined ? acked - 1 : acked;

    for (uint64_t position = retired();;) {
        requester_.on_ack([&](const Send& work) {
            if (work.link_end <= done) position = work.link_end;
            return work.link_end <= done;
        });
        if (position == acked || requester_.size() == 0 || !requester_.at(0).has_response) break;
        if (!take_response(position, done)) return retired_.store(position, std::memory_order_relaxed);
    }
    if (is_declined) {
        requester_.at(0).link_state = avoids_copy;
        requester_.go_back_to(0);
    }
    retired_.store(acked, std::memory_order_relaxed);
}

bool Sender::take_response(uint64_t& position, uint64_t acked) {
    const Request& request = requester_.at(0).request;
    const Range target = requester_.response_range();
    const uint32_t size = std::min(request.length - target.offset, max_fragment);
    const uint32_t payload = request.is_atomic() ? sizeof(Operands) : size;
    const uint64_t end = end_of_record(position, payload, false);
    if (end > acked) return false;
    const bool is_placed = scatter(link_.keys, target, link_.outgoing.at(position).payload_of(payload), size);
    requester_.on_response(size, is_placed);
    position = end;
    return is_placed;
}

std::optional<Transmit> Sender::transmit_by_copy(Send& work, const Request& request, const Range& local) {
    if (work.link_state == is_new) {
        if (!may_copy(request)) {
            if (request.has_response() || request.length <= ring_limit || !link_.peer_fetches()) return std::nullopt;
            return transmit_by_reference(work, request, local);
        }
        // A large one waits its turn behind what the peer has yet to do.
        if (!is_lane_empty()) return request.length > ring_limit ? std::optional{Transmit::blocked} : std::nullopt;
        work.link_state = copy_directly(request, local) ? is_placed : avoids_copy;
    }
    if (work.link_state != is_placed) return std::nullopt;
    if (!request.needs_receive()) return Transmit::done;
    return publish(work, request, Header::placed, 0, request.length, [](std::byte*) { return true; });
}

bool Sender::copy_directly(const Request& request, Range local) {
    const bool is_read = request.operation == Operation::read;
    const transport::Segment target{request.remote_address, request.length, request.rkey};
    const auto access = is_read ? DAT_MEM_PRIV_REMOTE_READ_FLAG : DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
    while (local.offset < request.length) {
        const uint32_t size = std::min(request.length - local.offset, copy_limit);
        const std::scoped_lock pin{link_.keys};
        Iov buffers;
        if (!buffers.resolve(link_.keys, local, size)) return false;
        buffers.split_tail();
        const Range remote{{&target, 1}, access, link_.peer_scope, local.offset};
        if (!link_.copy(is_read ? Direction::read : Direction::write, buffers, remote, size)) return false;
        local.offset += size;
    }
    return true;
}

Transmit Sender::transmit_by_reference(Send& work, const Request& request, const Range& local) {
    Range tail = local;
    tail.offset = request.length - tail_size;
    const auto payload = static_cast<uint32_t>(offsetof(Reference, segments) + local.segments.size_bytes());
    const Transmit result =
        publish(work, request, Header::by_reference, payload, request.length, [&](std::byte* bytes) {
            std::ranges::copy(std::as_bytes(local.segments), bytes + offsetof(Reference, segments));
            return gather(link_.keys, tail, bytes, tail_size);
        });
    awaits_fetch_ = result == Transmit::sent;
    return result;
}

/// Copies the start of the message that the peer is fetching, if it has offered that.
void Sender::help() {
    Share& share = link_.peer.share;
    if (share.offered.load(std::memory_order_acquire) != produced() || !link_.may_copy()) return;
    const uint32_t place = requester_.issued() - 1;
    const uint32_t length = std::min(share.length.load(), requester_.at(place).request.length);
    const std::scoped_lock pin{link_.keys};
    Iov buffers;
    if (!buffers.resolve(link_.keys, requester_.local_range(place, 0), length)) return;

    // The peer has checked these ranges, and keeps their keys from being revoked until it has seen this copy end.
    const auto targets = std::span{link_.own.access.ranges}.first(std::min(share.count.load(), max_segments));
    std::copy_n(share.ranges.begin(), targets.size(), targets.begin());
    const auto accessing = link_.begin_access();
    uint64_t offered = produced();
    if (share.offered.compare_exchange_strong(offered, 0) &&
        link_.process->copy(Direction::write, buffers.entries(), targets, length))
        link_.own.share.done = produced();
}

uint64_t Sender::position() const {
    const bool is_being_fetched = awaits_fetch() && link_.peer.lacks_receive == 0;
    return link_.peer.consumed + (is_being_fetched ? link_.peer.access.sequence.load() : 0);
}

void Sender::stop() {
    const bool was_refused = link_.peer.state == is_broken;
    if (const uint64_t acked = link_.peer.consumed; !requester_.has_failed() && acked > retired()) retire(acked);
    if (!requester_.has_failed() && was_refused && !is_lane_empty()) requester_.on_nak(link_.peer.nak);
    requester_.flush();
}

void Sender::trim() {
    if (!is_lane_empty() || std::exchange(trimmed_, produced()) == produced()) return;
    madvise(&link_.outgoing, sizeof link_.outgoing, MADV_REMOVE);
}

}  // namespace dapl::shm
