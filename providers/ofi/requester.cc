#include "providers/ofi/requester.h"

namespace dapl::ofi {
namespace {

struct Encoding {
    Kind kind;
    uint8_t flags;
};

/// Indexed by Operation. A bind goes as an empty write, which brings its completion in its turn.
constexpr std::array<Encoding, 9> encodings{{
    {Kind::send, 0},
    {Kind::send, Header::with_invalidate},
    {Kind::send, 0},
    {Kind::write, 0},
    {Kind::write, Header::with_immediate},
    {Kind::read, 0},
    {Kind::fetch_add, 0},
    {Kind::compare_swap, 0},
    {Kind::write, 0},
}};

}  // namespace

void Requester::post(const transport::Request& request) {
    const auto [kind, flags] = encodings[static_cast<size_t>(request.operation)];
    Header header{kind, flags, {}, 0, 0, request.length, request.rkey, request.immediate, request.remote_address};
    if (request.solicited) header.flags |= Header::solicited;
    if (request.signalled || 2 * (work_.size() + 1) >= depth_) header.flags |= Header::ack_request;
    work_.push(request.segments) = {
        request.id, header, {request.operand, request.swap}, request.signalled, request.fenced};
    issue();
}

void Requester::issue() {
    for (; issued_ < work_.size() && !is_paused_ && !is_stopped_; ++issued_) {
        Work& work = work_.at(issued_);
        const bool must_wait =
            work.fenced ? unanswered_ > 0 : work.has_answer() && unanswered_ == max_outstanding_reads;
        if (must_wait || !issue(work)) return;
        offset_ = 0;
        unanswered_ += work.has_answer() ? 1 : 0;
    }
}

bool Requester::issue(Work& work) {
    const bool has_data = work.header.kind == Kind::send || work.header.kind == Kind::write;
    do {
        if (!wire_.has_room()) return false;
        Pieces pieces;
        std::unique_lock lock{engine_.keys().lock()};
        const bool is_allowed = pieces.resolve(engine_.keys(), work_.segments(issued_),
                                               has_data ? DAT_MEM_PRIV_LOCAL_READ_FLAG : DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
                                               scope_, offset_, has_data ? work.header.length - offset_ : 0);
        lock.unlock();
        if (!is_allowed) {
            if (issued_ == 0) finish(DAT_DTO_ERR_LOCAL_PROTECTION);  // Otherwise it waits its turn.
            return false;
        }
        Header header = work.header;
        if (std::exchange(is_resuming_, false)) header.flags |= Header::again;
        const iovec operands{&work.operands, sizeof work.operands};
        offset_ += wire_.send(header, header.is_atomic() ? std::span{&operands, 1} : pieces.pieces());
    } while (has_data && offset_ < work.header.length);
    return true;
}

void Requester::finish(DAT_DTO_COMPLETION_STATUS status) {
    const transport::WorkId id = work_.at(0).id;
    work_.pop();
    ++retired_;
    if (status == DAT_DTO_SUCCESS) {
        --issued_;
    } else {
        is_stopped_ = true;
    }
    engine_.host().complete({.id = id, .status = status});
}

bool Requester::retire(uint32_t done) {
    if (done - retired_ > issued_) return false;
    while (retired_ != done) {
        if (work_.at(0).has_answer()) return false;
        finish(DAT_DTO_SUCCESS);
    }
    return true;
}

void Requester::go_back_to(uint32_t place) {
    while (issued_ > place) unanswered_ -= work_.at(--issued_).has_answer() ? 1 : 0;
    offset_ = 0;
    is_paused_ = true;
}

bool Requester::on_frame(const Header& header) {
    if (is_stopped_) return true;
    if (!retire(header.done)) return false;
    if (header.kind == Kind::answer) {
        if (issued_ == 0 || !work_.at(0).has_answer() || header.payload > work_.at(0).header.length - answered_)
            return false;
        wire_.land({work_.segments(0), DAT_MEM_PRIV_LOCAL_WRITE_FLAG, scope_, answered_});
        return true;
    }
    if (header.kind == Kind::refusal) {
        if (work_.size() > 0)
            finish(header.key == DAT_DTO_ERR_REMOTE_ACCESS ? DAT_DTO_ERR_REMOTE_ACCESS : DAT_DTO_ERR_REMOTE_RESPONDER);
        return is_stopped_;
    }
    if (header.kind == Kind::rnr_nak) {
        if (header.key - retired_ > issued_) return false;
        go_back_to(header.key - retired_);
    }
    if (header.kind == Kind::resume) is_resuming_ = std::exchange(is_paused_, false);
    issue();
    return true;
}

void Requester::on_landed(const Header& header, bool is_allowed) {
    if (is_stopped_) return;
    if (!is_allowed) return finish(DAT_DTO_ERR_LOCAL_PROTECTION);
    answered_ += header.payload;
    if (answered_ < work_.at(0).header.length) return;
    answered_ = 0;
    --unanswered_;
    finish(DAT_DTO_SUCCESS);
    issue();
}

}  // namespace dapl::ofi
