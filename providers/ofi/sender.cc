#include "providers/ofi/sender.h"

namespace dapl::ofi {

Transmit Sender::transmit(Work& work, const Message& message, const Range& local) {
    const bool has_data = !message.has_response();
    if (is_paused_ || (!has_data && requester_.responses_due() == max_outstanding_reads) || !wire_->has_room())
        return Transmit::blocked;
    Iov iov;
    if (const std::scoped_lock pin{keys_}; !iov.resolve(keys_, local, has_data ? message.length - work.sent : 0))
        return Transmit::bad_key;

    Header header = Header::of(message);
    if (work.is_signalled() || 2 * requester_.size() >= depth_) header.flags |= Header::ack_request;
    if (std::exchange(is_resuming_, false)) header.flags |= Header::again;
    AtomicPayload operands{};
    if (message.is_atomic()) operands = {work.operands.operand, work.operands.swap};
    const iovec entry{&operands, sizeof operands};
    work.sent += wire_->send(header, message.is_atomic() ? std::span{&entry, 1} : iov.entries());
    return has_data && work.sent < message.length ? Transmit::partial : Transmit::sent;
}

bool Sender::retire(uint32_t acked) {
    if (acked - acked_ > requester_.issued()) return false;
    for (; acked_ != acked; ++acked_) {
        if (requester_.at(0).message.has_response()) return false;
        requester_.complete_oldest();
    }
    return true;
}

bool Sender::on_frame(const Header& header) {
    if (requester_.has_failed()) return true;
    if (!retire(header.acked)) return false;
    switch (header.kind) {
        case Kind::response:
            if (requester_.issued() == 0 || !requester_.at(0).message.has_response() ||
                header.payload > requester_.at(0).message.length - requester_.response_range().offset)
                return false;
            wire_->land(requester_.response_range());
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

void Sender::on_landed(const Header& header, bool is_allowed) {
    if (requester_.has_failed() || !requester_.on_response(header.payload, is_allowed)) return;
    ++acked_;
    requester_.issue();
}

}  // namespace dapl::ofi
