// The rules for the requests of a reliable connection: their order, and which of them gets which error. It owns
// those that are not yet complete, and its QP's lock guards it.
#pragma once

#include "providers/software/message.h"
#include "providers/software/pieces.h"
#include "providers/software/queue_pair.h"

namespace dapl::software {

struct Work {
    transport::WorkId id;
    Message message;
    Operands operands;
    uint32_t sent;       ///< Bytes that the link has taken.
    uint8_t link_state;  ///< It starts as 0.
    bool is_signalled;
    bool is_fenced;
    bool is_bind;
};

enum class Transmit {
    sent,     ///< All of it is on its way to the peer.
    done,     ///< The link has carried it out by itself, which it may do only for the oldest.
    blocked,  ///< The link calls issue() when it can go on.
    bad_key,  ///< A local segment is not in its region, or lacks the right.
};

/// `Link` has `Transmit transmit(Work&, const Range& local)`.
template <class Link>
class Requester {
public:
    Requester(Qp& qp, Link& link) : qp_{qp}, link_{link}, work_{qp.attr().requests} {}

    void post(const transport::Request& request) {
        const bool is_bind = request.operation == transport::Operation::bind;
        const bool is_signalled = (request.flags & DAT_COMPLETION_SUPPRESS_FLAG) == 0;
        // A bind takes effect at once, and only its completion waits its turn.
        if (is_bind && !has_failed_) bind_mw(*request.binding, qp_.scope());
        work_.push(request.segments) = {.id = request.id,
                                        .message = Message::of(request),
                                        .operands = {request.operand, request.swap},
                                        .sent = 0,
                                        .link_state = 0,
                                        .is_signalled = is_signalled,
                                        .is_fenced = (request.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0,
                                        .is_bind = is_bind};
        signalled_ += is_signalled ? 1 : 0;
        issue();
    }

    /// Hands the link as much as it takes, in order.
    void issue() {
        while (issued_ < work_.size() && issue_next()) {}
        report_unsignalled();
    }

    [[nodiscard]] uint32_t size() const { return work_.size(); }
    /// How many of the oldest the link has sent whole.
    [[nodiscard]] uint32_t issued() const { return issued_; }
    [[nodiscard]] uint32_t responses_due() const { return responses_due_; }
    [[nodiscard]] bool has_failed() const { return has_failed_; }
    /// False while all that is outstanding is unsignalled, and needs nothing more from this side.
    [[nodiscard]] bool is_awaited() const { return (signalled_ | responses_due_ | (work_.size() - issued_)) != 0; }
    [[nodiscard]] Work& at(uint32_t place) const { return work_.at(place); }
    [[nodiscard]] Range local_range(uint32_t place, uint32_t offset) const {
        return local_range(work_.at(place), offset);
    }

    // What the link reports. It calls issue() after a run of these.

    /// The peer has carried out the oldest.
    void complete_oldest() {
        assert(issued_ > 0 && !has_failed_);
        const Work& work = work_.at(0);
        --issued_;
        responses_due_ -= work.message.has_response() ? 1 : 0;
        has_unreported_ = !work.is_signalled;
        newest_done_ = work.id;
        if (work.is_signalled) {
            --signalled_;
            qp_.complete_request(work.id, DAT_DTO_SUCCESS);
        }
        work_.pop();
    }
    /// Where the next bytes of the oldest one's response go.
    [[nodiscard]] Range response_range() const { return local_range(0, responded_); }
    /// Returns whether that was the last of them, and so has completed it.
    bool on_response(uint32_t size, bool is_placed) {
        responded_ += size;
        if (!is_placed) fail(DAT_DTO_ERR_LOCAL_PROTECTION);
        if (!is_placed || responded_ < work_.at(0).message.length) return false;
        responded_ = 0;
        complete_oldest();
        return true;
    }
    /// The peer has refused the oldest, with a status that cannot be trusted.
    void on_nak(uint32_t status) {
        const bool is_known = status == DAT_DTO_ERR_REMOTE_ACCESS || status == DAT_DTO_ERR_REMOTE_RESPONDER;
        if (!work_.empty() && !has_failed_)
            fail(is_known ? static_cast<DAT_DTO_COMPLETION_STATUS>(status) : DAT_DTO_ERR_TRANSPORT);
    }
    /// The request at `place`, and all after it, are to be sent again.
    void go_back_to(uint32_t place) {
        if (issued_ < work_.size()) work_.at(issued_).sent = 0;
        while (issued_ > place) {
            Work& work = work_.at(--issued_);
            work.sent = 0;
            responses_due_ -= work.message.has_response() ? 1 : 0;
        }
    }
    void flush() {
        report_unsignalled();
        for (; !work_.empty(); work_.pop()) qp_.complete_request(work_.at(0).id, DAT_DTO_ERR_FLUSHED);
        issued_ = signalled_ = responses_due_ = 0;
        has_failed_ = true;
    }

private:
    /// Returns whether the link has taken all of it.
    [[gnu::noinline, gnu::flatten]] bool issue_next() {
        auto& work = work_.at(issued_);
        if (has_failed_ || (work.is_fenced && responses_due_ > 0)) return false;
        const Transmit own = issued_ == 0 ? Transmit::done : Transmit::blocked;
        const Transmit result = work.is_bind ? own : link_.transmit(work, local_range(work, work.sent));
        // A failure waits its turn, so that the requests before it get their own results.
        if (result == Transmit::bad_key && issued_ == 0) fail(DAT_DTO_ERR_LOCAL_PROTECTION);
        if (result == Transmit::bad_key || result == Transmit::blocked) return false;
        ++issued_;
        responses_due_ += work.message.has_response() ? 1 : 0;
        if (result == Transmit::done) complete_oldest();
        return true;
    }

    [[nodiscard]] Range local_range(const WorkRing<Work>::Entry& work, uint32_t offset) const {
        return {.segments = work.segments(),
                .access = work.message.has_response() ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG : DAT_MEM_PRIV_LOCAL_READ_FLAG,
                .scope = qp_.scope(),
                .offset = offset};
    }

    /// A card would say nothing of them. One completion for the run frees their slots sooner, and wakes nobody.
    void report_unsignalled() {
        if (!has_unreported_) return;
        has_unreported_ = false;
        qp_.complete_request(newest_done_, DAT_DTO_SUCCESS, false);
    }

    [[gnu::cold]] void fail(DAT_DTO_COMPLETION_STATUS status) {
        has_unreported_ = false;
        qp_.complete_request(work_.at(0).id, status);
        work_.pop();
        issued_ = 0;
        has_failed_ = true;
        qp_.raise(transport::Fault::work_failed);
    }

    Qp& qp_;
    Link& link_;
    WorkRing<Work> work_;
    uint32_t issued_{};
    uint32_t signalled_{};
    uint32_t responses_due_{};  ///< Of those that have been issued.
    uint32_t responded_{};      ///< Bytes of the oldest one's response.
    bool has_failed_{};
    bool has_unreported_{};
    transport::WorkId newest_done_{};
};

}  // namespace dapl::software
