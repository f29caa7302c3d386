#include "providers/ofi/receiver.h"

namespace dapl::ofi {
namespace {

/// Closing the wire would drop what is still on its way. So the peer, which disconnects when it gets a NAK, has
/// this long to do that.
constexpr std::chrono::seconds nak_patience{1};

}  // namespace

Receiver::Receiver(Qp& qp, Engine& engine)
    : qp_{qp},
      keys_{engine.keys()},
      responder_{qp, keys_},
      nak_timer_{engine.host().reactor(), call<&Receiver::on_nak_timeout>(this)} {}

bool Receiver::on_request(const Header& header, const std::byte* payload) {
    if (header.has(Header::again)) is_dropping_ = false;
    if (is_stopped_ || is_dropping_) return true;
    const Message message = header.message();
    switch (responder_.admit(message, message.has_response() ? message.length : header.payload.value())) {
        case Admission::garbage: return false;
        case Admission::rnr:
            is_dropping_ = true;
            wire_->send({.kind = Kind::rnr_nak, .key = finished_});
            return true;
        case Admission::admitted:
            if (!message.has_response()) {
                land(header, message, payload);
                return true;
            }
            if (responses_.size() == max_outstanding_reads) return false;
            queue_response(message, payload);
            break;
        case Admission::refused: break;
    }
    respond();
    return true;
}

void Receiver::land(const Header& header, const Message& message, const std::byte* payload) {
    const bool is_allowed = scatter(keys_, responder_.target(message), payload, header.payload);
    if (!responder_.finish(message, header.payload, is_allowed)) return respond();
    if (responder_.offset() > 0) return;
    ++finished_;
    wire_->schedule_ack(header.has(Header::ack_request));
}

void Receiver::queue_response(const Message& message, const std::byte* payload) {
    Response response{.number = finished_,
                      .length = message.length,
                      .rest = {message.address, message.length, message.key},
                      .word = {}};
    bool is_allowed = false;
    if (message.is_atomic()) {
        AtomicPayload received{};
        std::memcpy(&received, payload, sizeof received);
        Operands operands{received.operand, received.swap};
        is_allowed = responder_.apply(message, operands);
        response.word = operands.operand;
    } else {
        is_allowed = is_accessible(keys_, responder_.target(message));
    }
    if (!responder_.finish(message, message.length, is_allowed)) return;
    responses_.push({}) = response;
    ++finished_;
}

bool Receiver::send(Response& response) {
    const Header header{.kind = Kind::response, .length = response.length};
    if (response.word) {
        if (!wire_->has_room()) return false;
        wire_->add(header, std::as_bytes(std::span{&*response.word, 1}));
        return true;
    }
    while (response.rest.segment_length > 0) {
        if (!wire_->has_room()) return false;
        const Range source{{&response.rest, 1}, DAT_MEM_PRIV_REMOTE_READ_FLAG, qp_.scope(), 0};
        const auto sent = wire_->add_data(header, source, response.rest.segment_length, Wire::Source::may_go);
        if (!sent) {
            // Its key has been revoked meanwhile, so the NAK is for this request.
            responder_.refuse_access();
            finished_ = response.number;
            while (!responses_.empty()) responses_.pop();
            return false;
        }
        response.rest.virtual_address += *sent;
        response.rest.segment_length -= *sent;
    }
    return true;
}

void Receiver::respond() {
    if (is_stopped_) return;
    while (!responses_.empty() && send(responses_.at(0))) {
        const uint32_t next = responses_.at(0).number + 1;
        responses_.pop();
        if (acked() != next) wire_->schedule_ack(true);
    }
    if (responder_.nak() == DAT_DTO_SUCCESS) return;
    nak_timer_.start(nak_patience);
    if (!responses_.empty()) return;
    wire_->send({.kind = Kind::nak, .key = static_cast<uint32_t>(responder_.nak())});
    is_stopped_ = true;
}

void Receiver::resume() {
    if (!is_stopped_ && qp_.next_receive() != nullptr) wire_->send({.kind = Kind::resume});
}

void Receiver::on_nak_timeout() {
    const std::scoped_lock held{qp_.lock()};
    stop();
}

void Receiver::stop() {
    is_stopped_ = true;
    responder_.report_nak();
}

}  // namespace dapl::ofi
