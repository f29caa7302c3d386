// The rules for the requests of a reliable connection: their order, and which of them gets which error. It works on
// its QP's ring, and that QP's lock guards it.
#pragma once

#include "providers/software/queue_pair.h"

namespace dapl::software {

enum class Transmit {
    copied,   ///< All of it is on its way to the peer, and the link will not ask for it again.
    sent,     ///< All of it is on its way.
    partial,  ///< The link has taken one more fragment of it.
    done,     ///< The link has carried it out by itself, which it may do only for the oldest.
    blocked,  ///< The link calls issue() when it can go on.
    bad_key,  ///< A local segment is not in its region, or lacks the right.
};

/// `Link` has `Transmit transmit(Send&, const Request&, const Range& local)`. The range begins at the first byte that
/// has not been sent. It must not read the request or the segments from the WQE, which may not have them yet.
template <class Link>
class Requester {
public:
    Requester(Qp& qp, Link& link) : qp_{qp}, queue_{qp.requests()}, link_{link} {}

    /// Returns whether the link has taken all of it. If not, the link is to call issue().
    bool post(const Request& request) {
        // Compiled apart from the rest, a small message takes a tenth less time.
        return qp_.is_inline(request) ? post(request, true) : post_with_keys(Request{request});
    }

    /// Hands the link as much as it takes, in order.
    void issue() {
        if (issued_ < size()) issue_waiting();
    }

    /// How many are not complete.
    [[nodiscard]] uint32_t size() const { return queue_.size(); }
    /// How many of the oldest the link has sent whole.
    [[nodiscard]] uint32_t issued() const { return issued_; }
    [[nodiscard]] uint32_t responses_due() const { return responses_due_; }
    [[nodiscard]] bool has_failed() const { return has_failed_; }
    [[nodiscard]] Send& at(uint32_t place) const { return queue_.at<Send>(place); }
    [[nodiscard]] Range local_range(uint32_t place, uint32_t offset) const {
        return range_of(at(place), at(place).segments, offset);
    }

    // What the link reports. It calls issue() after a run of these.

    /// Completes the oldest that have been sent, up to the first that needs a response or for which `is_acked(work)` is
    /// false. Returns how many that was.
    template <class IsAcked>
    uint32_t on_ack(IsAcked is_acked) {
        uint32_t count = 0;
        bool is_signalled = false;
        for (; count < issued_ && !at(count).has_response && is_acked(at(count)); ++count)
            is_signalled = is_signalled || !at(count).has(Send::suppressed);
        issued_ -= count;
        if (count > 0) qp_.complete_requests(count, is_signalled);
        return count;
    }
    /// Where the next bytes of the oldest one's response go.
    [[nodiscard]] Range response_range() const { return local_range(0, responded_); }
    /// Returns whether that was the last of them, and so has completed it.
    bool on_response(uint32_t size, bool is_placed) {
        responded_ += size;
        if (!is_placed) fail(DAT_DTO_ERR_LOCAL_PROTECTION);
        if (!is_placed || responded_ < at(0).length) return false;
        assert(issued_ > 0 && responses_due_ > 0);
        responded_ = 0;
        --issued_;
        --responses_due_;
        complete_oldest();
        return true;
    }
    /// The peer has refused the oldest, with a status that cannot be trusted.
    void on_nak(uint32_t status) {
        const bool is_known = status == DAT_DTO_ERR_REMOTE_ACCESS || status == DAT_DTO_ERR_REMOTE_RESPONDER;
        if (size() > 0 && !has_failed_)
            fail(is_known ? static_cast<DAT_DTO_COMPLETION_STATUS>(status) : DAT_DTO_ERR_TRANSPORT);
    }
    /// The request at `place`, and all after it, are to be sent again.
    void go_back_to(uint32_t place) {
        if (issued_ < size()) at(issued_).sent = 0;
        while (issued_ > place) {
            Send& work = at(--issued_);
            work.sent = 0;
            if (work.has_response) --responses_due_;
        }
    }
    /// Nothing more is sent or completed until the flush.
    void halt() {
        issued_ = responses_due_ = 0;
        has_failed_ = true;
    }
    void flush() {
        halt();
        while (size() > 0) qp_.complete_request(DAT_DTO_ERR_FLUSHED);
    }

private:
    bool post(const Request& request, bool is_inline) {
        const bool is_next = issued_ == size();
        Send& work = queue_.push<Send>();
        work.sent = work.link_state = 0;
        work.has_response = request.has_response();
        work.is_inline = is_inline;
        const Transmit result = is_next ? issue(work, request, range_of(work, request.segments, 0)) : Transmit::blocked;
        if (result == Transmit::copied) [[likely]]
            return true;
        work.request = request;
        work.keep_source(request.segments, &work + 1);
        return result == Transmit::sent || result == Transmit::done;
    }
    [[gnu::noinline, gnu::flatten]] bool post_with_keys(Request request) {
        // An empty read has no response.
        if (request.operation == Operation::read && request.length == 0) request.operation = Operation::write;
        return post(request, false);
    }

    /// Offers the link the oldest request that it has not taken whole.
    Transmit issue(Send& work, const Request& request, const Range& local) {
        if (has_failed_ || (responses_due_ > 0 && work.has(Send::fenced))) [[unlikely]]
            return Transmit::blocked;
        Transmit result = Transmit::blocked;
        if (request.operation != Operation::bind) {
            result = link_.transmit(work, request, local);
        } else if (issued_ == 0) {
            result = Transmit::done;
        }

        if (result == Transmit::copied || result == Transmit::sent) [[likely]] {
            ++issued_;
            if (work.has_response) ++responses_due_;
        } else if (result == Transmit::done) {
            assert(issued_ == 0);
            complete_oldest();
        } else if (result == Transmit::bad_key && issued_ == 0) {
            // A failure waits its turn, so that the requests before it get their own results.
            fail(DAT_DTO_ERR_LOCAL_PROTECTION);
        }
        return result;
    }

    [[gnu::noinline]] void issue_waiting() {
        while (issued_ < size()) {
            Send& work = at(issued_);
            const uint32_t sent = work.sent;
            const Transmit result = issue(work, work.request, local_range(issued_, sent));
            const bool is_stuck = result == Transmit::partial && work.sent == sent;
            if (is_stuck || result == Transmit::blocked || result == Transmit::bad_key) return;
        }
    }

    [[nodiscard]] Range range_of(const Send& work, transport::Segments segments, uint32_t offset) const {
        return {.segments = segments,
                .access = work.has_response ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG : DAT_MEM_PRIV_LOCAL_READ_FLAG,
                .scope = qp_.scope(),
                .offset = offset,
                .is_inline = work.is_inline};
    }

    void complete_oldest() { qp_.complete_requests(1, !at(0).has(Send::suppressed)); }

    [[gnu::cold]] void fail(DAT_DTO_COMPLETION_STATUS status) {
        qp_.complete_request(status);
        halt();
        qp_.raise(transport::Fault::work_failed);
    }

    Qp& qp_;
    WorkQueue& queue_;
    Link& link_;
    uint32_t issued_{};
    uint32_t responses_due_{};  ///< Of those that have been issued.
    uint32_t responded_{};      ///< Bytes of the oldest one's response.
    bool has_failed_{};
};

}  // namespace dapl::software
