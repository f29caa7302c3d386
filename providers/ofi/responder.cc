#include "providers/ofi/responder.h"

namespace dapl::ofi {
namespace {

bool needs_receive(const Header& header) {
    return header.kind == Kind::send || (header.kind == Kind::write && header.has(Header::with_immediate));
}

}  // namespace

bool Responder::take_receive() { return has_receive_ = has_receive_ || receives_.take(receive_); }

void Responder::resume() {
    take_receive();
    wire_.send({Kind::resume});
}

bool Responder::on_operation(const Header& header, const std::byte* attached) {
    if (header.has(Header::again)) is_dropping_ = false;
    if (is_stopped_ || is_dropping_) return true;
    if (needs_receive(header) && !take_receive()) {
        is_dropping_ = true;
        receives_.wait(stall_);
        wire_.send({.kind = Kind::rnr_nak, .key = finished_});
        return true;
    }

    if (header.kind != Kind::send && header.kind != Kind::write) {
        if (offset_ > 0 || answers_.size() == max_outstanding_reads) return false;
        answer(header, attached);
        return true;
    }
    if ((offset_ > 0 && header.length != length_) || header.payload > header.length - offset_) return false;
    length_ = header.length;
    if (header.kind == Kind::write) {
        // As on a card, an empty RDMA operation needs no key.
        const transport::Segment range{header.address, length_, header.key};
        wire_.land({{&range, length_ > 0 ? 1U : 0U}, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, scope_, offset_});
    } else if (length_ > receive_.capacity) {
        fail_receive(DAT_DTO_ERR_LOCAL_LENGTH);
    } else {
        wire_.land({receive_.segments(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG, receives_.scope(), offset_});
    }
    return true;
}

void Responder::on_landed(const Header& header, bool is_allowed) {
    if (is_stopped_) return;
    if (!is_allowed) return header.kind == Kind::send ? fail_receive(DAT_DTO_ERR_LOCAL_PROTECTION) : refuse_access();
    offset_ += header.payload;
    if (offset_ < length_) return;
    offset_ = 0;
    if (!needs_receive(header)) return finish(header);

    using transport::Arrival;
    transport::Completion completion{receive_.id,
                                     DAT_DTO_SUCCESS,
                                     scope_.queue,
                                     length_,
                                     header.immediate,
                                     header.kind == Kind::write ? Arrival::write_immediate : Arrival::message,
                                     header.has(Header::solicited)};
    if (header.has(Header::with_invalidate)) {
        if (!engine_.keys().invalidate(header.key, scope_)) return refuse_access();
        completion.arrival = Arrival::message_invalidate;
        completion.immediate = header.key;
    }
    has_receive_ = false;
    finish(header);
    engine_.host().complete(completion);
}

void Responder::finish(const Header& header) {
    ++finished_;
    wire_.schedule_ack(header.has(Header::ack_request));
}

void Responder::answer(const Header& header, const std::byte* attached) {
    if (header.length == 0) return finish(header);
    Answer next{finished_, header.length, {header.address, header.length, header.key}, {}};
    std::unique_lock lock{engine_.keys().lock()};
    const transport::AccessFlags access = header.is_atomic() ? transport::AccessFlags{DAT_IB_MEM_PRIV_REMOTE_ATOMIC}
                                                             : transport::AccessFlags{DAT_MEM_PRIV_REMOTE_READ_FLAG};
    const uint64_t address = engine_.keys().resolve(header.key, header.address, header.length, access, scope_);
    const bool is_allowed = address != 0 && (!header.is_atomic() || address % sizeof(uint64_t) == 0);
    if (is_allowed && header.is_atomic()) {
        Operands words{};
        std::memcpy(&words, attached, sizeof words);
        next.word = change_word(address, header.kind == Kind::fetch_add, words.operand, words.swap);
    }
    lock.unlock();
    if (!is_allowed) return refuse_access();
    answers_.push({}) = next;
    ++finished_;
    send_answers();
}

void Responder::send_answers() {
    while (answers_.size() > 0 && !is_stopped_) {
        Answer& first = answers_.at(0);
        const Header header{.kind = Kind::answer, .length = first.length};
        bool is_allowed = true;
        const iovec word{first.word ? &*first.word : nullptr, sizeof(uint64_t)};
        const auto sent =
            first.word ? wire_.send(header, {&word, 1}) : wire_.send_copy(header, first.rest, scope_, is_allowed);
        if (!is_allowed) return refuse_access();
        if (!sent) return;
        first.rest.virtual_address += *sent;
        first.rest.segment_length -= *sent;
        if (first.rest.segment_length > 0) continue;
        const uint32_t next = first.number + 1;
        answers_.pop();
        if (done() != next) wire_.schedule_ack(true);
    }
}

void Responder::refuse(DAT_DTO_COMPLETION_STATUS status) {
    is_stopped_ = true;
    wire_.send({.kind = Kind::refusal, .key = static_cast<uint32_t>(status)});
}

void Responder::fail_receive(DAT_DTO_COMPLETION_STATUS status) {
    refuse(DAT_DTO_ERR_REMOTE_RESPONDER);
    has_receive_ = false;
    engine_.host().complete({receive_.id, status, scope_.queue});
}

void Responder::refuse_access() {
    log(Level::warn, "breaking an ofi connection: its peer used a key, a range or a right that it does not have");
    refuse(DAT_DTO_ERR_REMOTE_ACCESS);
    engine_.host().fault(transport::Fault::qp_error, owner_);
}

void Responder::stop() {
    is_stopped_ = true;
    stall_.unlink();
    if (std::exchange(has_receive_, false)) engine_.host().complete({receive_.id, DAT_DTO_ERR_FLUSHED, scope_.queue});
}

}  // namespace dapl::ofi
