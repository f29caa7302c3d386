#include "providers/ofi/receiver.h"

namespace dapl::ofi {

bool Receiver::on_header(const Header& header, const std::byte* operands) {
    is_landing_ = false;
    if (header.has(Header::again)) is_dropping_ = false;
    if (is_stopped_ || is_dropping_) return true;
    request_ = header.request();
    asks_for_ack_ = header.has(Header::ack_request);
    switch (responder_.admit(request_, request_.has_response() ? request_.length : header.payload.value())) {
        case Admission::garbage: return false;
        case Admission::refused: return true;
        case Admission::rnr: is_dropping_ = owes_rnr_nak_ = true; return true;
        case Admission::admitted: break;
    }
    if (request_.has_response()) {
        if (responses_.size() == max_outstanding_reads) return false;
        queue_response(operands);
    } else {
        is_landing_ = true;
        if (header.payload == 0) on_data(0, is_accessible(keys_, responder_.target(request_)));
    }
    return true;
}

std::optional<Range> Receiver::target() {
    return is_landing_ ? std::optional{responder_.target(request_)} : std::nullopt;
}

void Receiver::on_data(uint32_t size, bool is_placed) {
    is_landing_ = responder_.finish(request_, size, is_placed);
    if (!is_landing_ || responder_.offset() > 0) return;
    is_ack_awaited_ = asks_for_ack_ || (is_ack_awaited_ && (writer_.owes_ack() || !responses_.empty()));
    ++finished_;
    update_acked();
}

void Receiver::queue_response(const std::byte* operands) {
    Response response{.number = finished_,
                      .length = request_.length,
                      .rest = {request_.remote_address, request_.length, request_.rkey},
                      .word = {}};
    bool is_allowed = false;
    if (request_.is_atomic()) {
        AtomicPayload received{};
        std::memcpy(&received, operands, sizeof received);
        response.word = responder_.apply(request_, received.operand, received.swap);
        is_allowed = response.word.has_value();
    } else {
        is_allowed = is_accessible(keys_, responder_.target(request_));
    }
    if (!responder_.finish(request_, request_.length, is_allowed)) return;
    responses_.push_back(response);
    ++finished_;
}

Range Receiver::source_of(const Response& response) const {
    return {{&response.rest, 1}, DAT_MEM_PRIV_REMOTE_READ_FLAG, qp_.scope(), 0};
}

void Receiver::send_response() {
    Response& response = responses_.front();
    const Header header{.kind = Kind::response, .length = response.length};
    if (response.word) {
        writer_.add(header, std::as_bytes(std::span{&*response.word, 1}));
    } else if (const auto taken = writer_.add_data(source, header, source_of(response), response.rest.segment_length)) {
        response.rest.virtual_address += *taken;
        response.rest.segment_length -= *taken;
        if (response.rest.segment_length > 0) return;
    } else if (writer_.is_in_frame()) {
        return writer_.fail(EFAULT);
    } else {
        // Its key has been revoked meanwhile, so the NAK is for this request.
        responder_.refuse_access();
        is_landing_ = owes_rnr_nak_ = owes_resume_ = false;
        finished_ = response.number;
        responses_.clear();
        return;
    }
    writer_.imply_ack(response.number + 1);
    responses_.pop_front();
    update_acked();
}

void Receiver::respond() {
    while (!is_stopped_ && writer_.has_room(source)) {
        const bool is_free = !writer_.is_in_frame();
        if (is_free && std::exchange(owes_rnr_nak_, false)) {
            writer_.add({.kind = Kind::rnr_nak, .key = finished_});
        } else if (is_free && std::exchange(owes_resume_, false)) {
            writer_.add({.kind = Kind::resume});
        } else if (!responses_.empty()) {
            send_response();
        } else if (responder_.nak() != DAT_DTO_SUCCESS) {
            writer_.add({.kind = Kind::nak, .key = static_cast<uint32_t>(responder_.nak())});
            stop();
        } else {
            return;
        }
    }
}

void Receiver::resume() {
    if (!is_stopped_ && is_dropping_ && qp_.next_receive() != nullptr) owes_resume_ = true;
}

void Receiver::stop() {
    if (std::exchange(is_stopped_, true)) return;
    is_landing_ = false;
    if (writer_.is_in_frame_of(source)) {
        const Response& response = responses_.front();
        // If that finishes the response, the next frame must not take back what it implies.
        if (writer_.copy_rest_of_frame(source_of(response)) == response.rest.segment_length)
            writer_.set_acked(response.number + 1);
    }
    responder_.report_nak();
}

}  // namespace dapl::ofi
