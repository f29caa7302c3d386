#include "providers/ofi/sender.h"

namespace dapl::ofi {

bool Sender::post(const Request& request) {
    // One or two posts leave at once. Behind two that have no ACK yet, a post is part of a stream.
    const bool is_streaming = requester_.issued() >= 2;
    if (!requester_.post(request)) issue();
    return is_streaming;
}

void Sender::issue() {
    requester_.issue();
    if (!dropped_ || requester_.has_failed()) return;
    const uint32_t place = *dropped_ - acked_;
    if (!writer_.is_in_frame_of(source)) {
        dropped_.reset();
        requester_.go_back_to(place);
        requester_.issue();
    } else if (is_cut_off_ && place < requester_.issued()) {
        writer_.fail(EFAULT);  // The requests before the one that is cut off cannot be sent again.
    }
}

Transmit Sender::transmit(Send& work, const Request& request, const Range& local) {
    if (is_cut_off_) return Transmit::bad_key;
    if (!writer_.has_room(source)) return Transmit::blocked;
    const bool is_new_frame = !writer_.is_in_frame();
    if (is_new_frame &&
        (is_paused_ || dropped_ || (request.has_response() && requester_.responses_due() == max_outstanding_reads)))
        return Transmit::blocked;

    Header header = Header::of(request);
    if (!work.has(Send::suppressed) || requester_.issued() > 0 || 2 * requester_.size() >= depth_)
        header.flags |= Header::ack_request;
    if (is_resuming_) header.flags |= Header::again;

    if (request.has_response()) {
        if (!is_accessible(keys_, local)) return Transmit::bad_key;
        AtomicPayload operands{};
        if (request.is_atomic()) operands = {request.operand, request.swap};
        writer_.add(header, std::as_bytes(std::span{&operands, request.is_atomic() ? 1U : 0U}));
    } else {
        const std::optional<uint32_t> taken = writer_.add_data(source, header, local, request.length - work.sent);
        is_cut_off_ = !taken && writer_.is_in_frame();
        if (!taken) return Transmit::bad_key;
        work.sent += *taken;
    }
    if (is_new_frame) is_resuming_ = false;
    return !request.has_response() && work.sent < request.length ? Transmit::partial : Transmit::sent;
}

void Sender::stop() {
    if (writer_.is_in_frame_of(source) && !requester_.has_failed()) {
        const uint32_t place = requester_.issued();
        writer_.copy_rest_of_frame(requester_.local_range(place, requester_.at(place).sent));
    }
    requester_.flush();
}

bool Sender::retire(uint32_t acked) {
    if (acked - acked_ > requester_.issued()) return false;
    requester_.on_ack([&](const Send& /*work*/) {
        if (acked_ == acked) return false;
        ++acked_;
        return true;
    });
    return acked_ == acked;
}

bool Sender::on_header(const Header& header) {
    if (requester_.has_failed()) return true;
    if (!retire(header.acked)) return false;
    switch (header.kind) {
        case Kind::response:
            return awaits_response() && header.payload <= requester_.at(0).length - requester_.response_range().offset;
        case Kind::nak: requester_.on_nak(header.key); return requester_.has_failed();
        case Kind::rnr_nak:
            dropped_ = header.key;
            is_paused_ = true;
            return header.key - acked_ <= requester_.issued();
        case Kind::resume: is_resuming_ = std::exchange(is_paused_, false); return true;
        default: return true;
    }
}

bool Sender::awaits_response() const {
    return !requester_.has_failed() && requester_.issued() > 0 && requester_.at(0).has_response;
}

std::optional<Range> Sender::target() const {
    return awaits_response() ? std::optional{requester_.response_range()} : std::nullopt;
}

void Sender::on_data(uint32_t size, bool is_placed) {
    response_bytes_ += size;
    if (requester_.on_response(size, is_placed)) ++acked_;
}

}  // namespace dapl::ofi
