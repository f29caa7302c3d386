#include "providers/ofi/sender.h"

namespace dapl::ofi {

void Sender::post(const transport::Request& request) {
    // One or two posts leave at once. Behind two that have no ACK yet, a post is part of a stream, and may wait for
    // company. The second of those has asked for an ACK, whose arrival ends the wait at the latest.
    const bool is_streaming = requester_.issued() >= 2;
    if (!requester_.post(request)) requester_.issue();
    is_streaming ? wire_->flush_soon() : wire_->flush();
}

Transmit Sender::transmit(Work& work, const Message& message, const Range& local) {
    if (is_paused_ || !wire_->has_room() ||
        (message.has_response() && requester_.responses_due() == max_outstanding_reads))
        return Transmit::blocked;
    Header header = Header::of(message);
    if (work.is_signalled() || requester_.issued() > 0 || 2 * requester_.size() >= depth_)
        header.flags |= Header::ack_request;
    if (is_resuming_) header.flags |= Header::again;

    if (message.has_response()) {
        if (!is_accessible(keys_, local)) return Transmit::bad_key;
        AtomicPayload operands{};
        if (message.is_atomic()) operands = {work.operands.operand, work.operands.swap};
        wire_->add(header, std::as_bytes(std::span{&operands, message.is_atomic() ? 1U : 0U}));
    } else {
        const auto size = wire_->add_data(header, local, message.length - work.sent, Wire::Source::stays);
        if (!size) return Transmit::bad_key;
        work.sent += *size;
    }
    is_resuming_ = false;
    return !message.has_response() && work.sent < message.length ? Transmit::partial : Transmit::sent;
}

bool Sender::retire(uint32_t acked) {
    if (acked - acked_ > requester_.issued()) return false;
    for (; acked_ != acked; ++acked_) {
        if (requester_.at(0).message.has_response()) return false;
        requester_.complete_oldest();
    }
    return true;
}

bool Sender::on_frame(const Header& header, const std::byte* payload) {
    if (requester_.has_failed()) return true;
    if (!retire(header.acked)) return false;
    switch (header.kind) {
        case Kind::response:
            if (!on_response(payload, header.payload)) return false;
            break;
        case Kind::nak: requester_.on_nak(header.key); return requester_.has_failed();
        case Kind::rnr_nak:
            if (header.key - acked_ > requester_.issued()) return false;
            requester_.go_back_to(header.key - acked_);
            is_paused_ = true;
            break;
        case Kind::resume: is_resuming_ = std::exchange(is_paused_, false); break;
        default: break;
    }
    requester_.issue();
    return true;
}

bool Sender::on_response(const std::byte* payload, uint32_t size) {
    if (requester_.issued() == 0 || !requester_.at(0).message.has_response()) return false;
    const Range target = requester_.response_range();
    if (size > requester_.at(0).message.length - target.offset) return false;
    if (requester_.on_response(size, scatter(keys_, target, payload, size))) ++acked_;
    return true;
}

}  // namespace dapl::ofi
