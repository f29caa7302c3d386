#include "providers/shm/sender.h"

#include <sys/mman.h>

namespace dapl::shm {

[[gnu::flatten]] bool Sender::progress(bool polls_again) {
    if (is_lane_empty() || requester_.has_failed()) return false;
    if (awaits_fetch()) help();
    const auto& acked = polls_again && has_riding_ack() ? link_.acked : link_.peer.consumed;
    const bool has_retired = retire(acked.load(std::memory_order_acquire));
    if (has_retired) requester_.issue();
    return has_retired;
}

bool Sender::retire(uint32_t until) {
    uint32_t next = consumed();
    if (until == next) return false;
    if (until - next > produced_ - next) {
        requester_.halt();
        link_.break_on_garbage();
        return false;
    }
    // Nothing follows a message by reference, so only the newest slot can be one.
    const bool is_fetched = until == produced_ && awaits_fetch();
    const bool is_declined = is_fetched && link_.peer.declined == until;
    if (is_fetched) awaits_fetch_ = false;
    for (const uint32_t end = until - (is_declined ? 1 : 0); next != end; ++next) {
        const Sent& sent = sent_[next % slot_count];
        if (sent.response_size > 0) {
            if (!take_response(sent)) return true;
        } else if (sent.is_last) {
            requester_.complete_oldest();
        }
    }
    if (is_declined) {
        requester_.at(0).link_state = avoids_copy;
        requester_.go_back_to(0);
    }
    data_consumed_ = sent_[(until - 1) % slot_count].data_end;
    consumed_.store(until, std::memory_order_relaxed);
    link_.acked.store(until, std::memory_order_relaxed);  // An old one would look new once the count has wrapped.
    return true;
}

bool Sender::take_response(const Sent& sent) {
    const bool is_placed = scatter(link_.keys, requester_.response_range(), sent.payload, sent.response_size);
    requester_.on_response(sent.response_size, is_placed);
    return is_placed;
}

std::optional<Transmit> Sender::transmit_by_copy(Work& work) {
    const Range local = requester_.local_range(requester_.issued(), 0);
    if (work.link_state == is_new) {
        if (!may_copy(work.message)) {
            if (work.message.has_response() || work.message.length <= ring_limit || !link_.peer_fetches())
                return std::nullopt;
            return transmit_by_reference(work, local);
        }
        // A large one waits its turn behind what the peer has yet to do.
        if (!is_lane_empty()) return work.message.length > ring_limit ? std::optional{Transmit::blocked} : std::nullopt;
        work.link_state = copy_directly(work.message, local) ? is_placed : avoids_copy;
    }
    if (work.link_state != is_placed) return std::nullopt;
    if (!work.message.needs_receive()) return Transmit::done;
    Message message = work.message;
    message.flags |= Header::placed;
    return publish(work, message, 0, message.length, [](std::byte*) { return true; });
}

bool Sender::copy_directly(const Message& message, Range local) {
    const bool is_read = message.opcode == Opcode::read;
    const transport::Segment target{message.address, message.length, message.key};
    const auto access = is_read ? DAT_MEM_PRIV_REMOTE_READ_FLAG : DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
    while (local.offset < message.length) {
        const uint32_t size = std::min(message.length - local.offset, copy_limit);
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

Transmit Sender::transmit_by_reference(Work& work, const Range& local) {
    Message message = work.message;
    message.flags |= Header::by_reference | (link_.may_copy(Direction::write) ? Header::will_help : 0);
    Range tail = local;
    tail.offset = message.length - tail_size;
    const auto payload = static_cast<uint32_t>(offsetof(Reference, segments) + local.segments.size_bytes());
    const Transmit result = publish(work, message, payload, message.length, [&](std::byte* bytes) {
        std::ranges::copy(std::as_bytes(local.segments), bytes + offsetof(Reference, segments));
        return gather(link_.keys, tail, bytes, tail_size);
    });
    polls_to_skip_.store(0, std::memory_order_relaxed);  // The peer's offer comes next.
    awaits_fetch_ = result == Transmit::sent;
    requester_.await(work);
    return result;
}

/// Copies the start of the message that the peer is fetching, if it has offered that.
void Sender::help() {
    Share& share = link_.peer.share;
    if (produced_ == 0 || share.offered.load(std::memory_order_acquire) != produced_) return;
    const uint32_t place = requester_.issued() - 1;
    const uint32_t length = std::min(share.length.load(), requester_.at(place).message.length);
    const std::scoped_lock pin{link_.keys};
    Iov buffers;
    if (!buffers.resolve(link_.keys, requester_.local_range(place, 0), length)) return;

    // The peer has checked these ranges, and keeps their keys from being revoked until it has seen this copy end.
    const auto targets = std::span{link_.own.access.ranges}.first(std::min(share.count.load(), max_segments));
    std::copy_n(share.ranges.begin(), targets.size(), targets.begin());
    const auto accessing = link_.begin_access();
    uint32_t offered = produced_;
    if (share.offered.compare_exchange_strong(offered, 0) &&
        link_.process->copy(Direction::write, buffers.entries(), targets, length))
        link_.own.share.done = produced_;
}

uint64_t Sender::position() const {
    const bool is_being_fetched = awaits_fetch() && link_.peer.lacks_receive == 0;
    return uint64_t{link_.peer.consumed} + (is_being_fetched ? link_.peer.access.sequence.load() : 0);
}

void Sender::stop() {
    const bool was_refused = link_.peer.state == is_broken;
    if (!requester_.has_failed()) retire(link_.peer.consumed);
    if (!requester_.has_failed() && was_refused && !is_lane_empty()) requester_.on_nak(link_.peer.nak);
    requester_.flush();
}

void Sender::trim() {
    if (!is_lane_empty() || data_trimmed_ == cursor_.position()) return;
    data_trimmed_ = cursor_.position();
    madvise(link_.outgoing.data.data(), link_.outgoing.data.size(), MADV_REMOVE);
}

}  // namespace dapl::shm
