// The rules for the requests of a reliable connection: their order, and which of them gets which error. It owns
// those that are not yet complete, and its QP's lock guards it.
#pragma once

#include "providers/software/iov.h"
#include "providers/software/message.h"
#include "providers/software/queue_pair.h"

namespace dapl::software {

struct Work {
    transport::WorkId id;
    Message message;
    Operands operands;   ///< Set only for an atomic.
    uint32_t sent;       ///< Bytes that the link has taken.
    uint8_t link_state;  ///< It starts as 0.
    uint8_t flags;       ///< DAT_COMPLETION_FLAGS
    bool is_bind;
    bool is_awaited;  ///< This side has something to do once it, or a request before it, is acknowledged.

    [[nodiscard]] bool is_signalled() const { return (flags & DAT_COMPLETION_SUPPRESS_FLAG) == 0; }
};

enum class Transmit {
    sent,     ///< All of it is on its way to the peer.
    partial,  ///< The link has taken one more fragment of it.
    done,     ///< The link has carried it out by itself, which it may do only for the oldest.
    blocked,  ///< The link calls issue() when it can go on.
    bad_key,  ///< A local segment is not in its region, or lacks the right.
};

/// `Link` has `Transmit transmit(Work&, const Message&, const Range& local)`. The message is a copy of the work's, and
/// the range begins at its first byte that has not been sent.
template <class Link>
class Requester {
public:
    Requester(Qp& qp, Link& link) : qp_{qp}, link_{link}, work_{qp.attr().requests} {}

    /// Returns whether the link has taken all of it. If not, the link is to call issue().
    bool post(const transport::Request& request) {
        const Message message = Message::of(request);
        const bool is_bind = request.operation == transport::Operation::bind;
        // A bind takes effect at once, and only its completion waits its turn.
        if (is_bind && !has_failed_) bind_mw(*request.binding, qp_.scope());
        const bool is_next = issued_ == work_.size();
        Work& work = work_.push(request.segments);
        work.id = request.id;
        work.message = message.fields();
        if (message.is_atomic()) work.operands = {request.operand, request.swap};
        work.sent = work.link_state = 0;
        work.flags = request.flags;
        work.is_bind = is_bind;
        work.is_awaited = false;
        if (work.is_signalled() || message.has_response()) await(work);
        if (is_next && issue(work, message, local_range(request.segments, message, 0))) [[likely]]
            return !has_unreported_;
        if (!work_.empty()) await(work_.at(work_.size() - 1));
        return false;
    }

    /// Hands the link as much as it takes, in order.
    void issue() {
        if (issued_ < work_.size()) issue_waiting();
        report_unsignalled();
    }

    [[nodiscard]] uint32_t size() const { return work_.size(); }
    /// How many of the oldest the link has sent whole.
    [[nodiscard]] uint32_t issued() const { return issued_; }
    [[nodiscard]] uint32_t responses_due() const { return responses_due_; }
    [[nodiscard]] bool has_failed() const { return has_failed_; }
    /// False while all that is outstanding is unsignalled, and needs nothing more from this side. It needs no lock.
    [[nodiscard]] bool is_awaited() const { return awaited_.load(std::memory_order_relaxed) > 0; }
    void await(Work& work) {
        if (!std::exchange(work.is_awaited, true)) count_awaited(1);
    }
    [[nodiscard]] Work& at(uint32_t place) const { return work_.at(place); }
    [[nodiscard]] Range local_range(uint32_t place, uint32_t offset) const {
        return local_range(work_.at(place).segments(), work_.at(place).message, offset);
    }

    // What the link reports. It calls issue() after a run of these.

    /// The peer has carried out the oldest.
    void complete_oldest() {
        assert(issued_ > 0 && !has_failed_);
        const Work& work = work_.at(0);
        --issued_;
        if (work.message.has_response()) --responses_due_;
        if (work.is_awaited) count_awaited(-1);
        has_unreported_ = !work.is_signalled();
        newest_done_ = work.id;
        if (work.is_signalled()) qp_.complete_request(work.id, DAT_DTO_SUCCESS);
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
    /// Nothing more is sent or completed until the flush.
    void halt() { has_failed_ = true; }
    void flush() {
        report_unsignalled();
        for (; !work_.empty(); work_.pop()) qp_.complete_request(work_.at(0).id, DAT_DTO_ERR_FLUSHED);
        issued_ = awaited_ = responses_due_ = 0;
        has_failed_ = true;
    }

private:
    void count_awaited(int change) {
        awaited_.store(awaited_.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
    }

    /// Offers the link the oldest request that it has not taken whole. Returns whether it now has.
    bool issue(Work& work, const Message& message, const Range& local) {
        if (has_failed_ || (responses_due_ > 0 && (work.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0)) [[unlikely]]
            return false;
        const Transmit result =
            !work.is_bind ? link_.transmit(work, message, local) : (issued_ == 0 ? Transmit::done : Transmit::blocked);
        // A failure waits its turn, so that the requests before it get their own results.
        if (result == Transmit::bad_key && issued_ == 0) fail(DAT_DTO_ERR_LOCAL_PROTECTION);
        if (result != Transmit::sent && result != Transmit::done) return false;
        ++issued_;
        if (message.has_response()) ++responses_due_;
        if (result == Transmit::done) complete_oldest();
        return true;
    }

    [[gnu::noinline, gnu::flatten]] void issue_waiting() {
        while (issued_ < work_.size()) {
            auto& work = work_.at(issued_);
            const uint32_t sent = work.sent;
            if (!issue(work, work.message, local_range(work.segments(), work.message, sent)) && work.sent == sent)
                break;
        }
    }

    [[nodiscard]] Range local_range(transport::Segments segments, const Message& message, uint32_t offset) const {
        return {.segments = segments,
                .access = message.has_response() ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG : DAT_MEM_PRIV_LOCAL_READ_FLAG,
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
    std::atomic<uint32_t> awaited_{};
    uint32_t responses_due_{};  ///< Of those that have been issued.
    uint32_t responded_{};      ///< Bytes of the oldest one's response.
    bool has_failed_{};
    bool has_unreported_{};
    transport::WorkId newest_done_{};
};

}  // namespace dapl::software
