// The base of a software transport's QPs. It owns their places with their CQs, and takes their receives. It is its own
// lock, and tells the CQs what has completed as it is unlocked. The calls that it overrides take that lock, and the
// others need it.
#pragma once

#include "providers/software/completion_queue.h"
#include "providers/software/memory.h"
#include "providers/software/shared_receive_queue.h"

namespace dapl::software {

/// As on a card, the data of a request up to this size is read during its post, and its keys are not looked at.
inline constexpr uint32_t inline_limit = 64;

/// The WQE of a request.
struct Send : Work {
    uint32_t sent;  ///< Bytes that the link has taken.
    bool has_response;
    uint8_t link_state;  ///< It starts as 0.
    uint64_t link_end;   ///< Where it ends in the link's own terms, once it has been sent.
    Request request;     ///< This and the segments are kept only if the link may ask for them after the post.
};

class Qp : public transport::Qp, public CacheAligned {
public:
    Qp(transport::Host& host, const transport::QpAttr& attr);
    ~Qp() override;

    void lock() { lock_.lock(); }
    /// For a poll. Returns whether it has taken the lock.
    bool lock(Poll how) {
        if (!how.may_wait) return lock_.try_lock();
        lock_.lock();
        return true;
    }
    void unlock() {
        for (Cq::Member& each : members_) {
            if (each.has_news) [[unlikely]]
                each.cq->announce(each);
        }
        lock_.unlock();
    }

    [[nodiscard]] const transport::QpAttr& attr() const { return attr_; }
    [[nodiscard]] Scope scope() const { return {pd_.number(), number()}; }
    /// What the keys of its receives are checked in. An SRQ's PD need not be that of its QPs.
    [[nodiscard]] Scope receive_scope() const { return {.pd = receive_pd_}; }
    [[nodiscard]] bool is_stopped() const { return is_stopped_; }
    /// The first is with the CQ of its requests. The second has no CQ if that serves its receives too.
    std::array<Cq::Member, 2>& members() { return members_; }
    Cq::Member& member_of(const transport::Cq* cq) { return members_[members_[0].cq == cq ? 0 : 1]; }

    [[nodiscard]] WqeSizes wqe_sizes() const final;
    void use_rings(const transport::WorkRing* requests, const transport::WorkRing* receives) final;
    Status prepare_bind(const transport::Binding& binding, std::unique_ptr<transport::Mw>& spare) final;
    Status post_receive(transport::WorkId /*id*/, transport::Segments segments) noexcept final {
        const std::scoped_lock held{*this};
        auto& receive = receiving_.receives.push<Receive>();
        receive.keep_segments(segments, &receive + 1);
        if (is_stalled_ || is_stopped_) [[unlikely]]
            on_new_receive();
        return Status::ok();
    }
    void stop() final;
    Rnr rnr() final;

    /// The receive for the next message, which stays until it completes. If it is null, resume() follows once
    /// there is one.
    const Receive* next_receive() {
        if (srq_ == nullptr) {
            next_receive_ = receiving_.receives.size() > 0 ? &receiving_.receives.at<Receive>(0) : nullptr;
        } else if (next_receive_ == nullptr) {
            next_receive_ = srq_->take(stall_);
        }
        is_stalled_ = next_receive_ == nullptr;
        return next_receive_;
    }
    /// Completes that.
    void complete_receive(DAT_DTO_COMPLETION_STATUS status, uint32_t length = 0, bool solicited = false,
                          transport::Arrival arrival = {}, uint32_t immediate = 0);

    WorkQueue& requests() { return members_[0].requests; }
    [[nodiscard]] bool is_inline(const transport::Request& request) const {
        if (request.has_response() || request.operation == Operation::bind) return false;
        // A fenced request may be waiting for what reads will bring. Only its key tells a zero-based address.
        return request.length <= inline_limit && (request.flags & (Send::fenced | Send::held)) == 0 &&
               !pd_.has_had_zero_based();
    }
    /// That many of the oldest have the status that is in their WQEs.
    void complete_requests(uint32_t count, bool notifies) {
        requests().complete(count);
        members_[0].has_news = true;
        if (notifies) members_[0].notifies = true;
    }
    void complete_request(DAT_DTO_COMPLETION_STATUS status);
    /// The core hears of it soon, and then stops the QP.
    void raise(transport::Fault fault);

protected:
    void set_number(uint32_t number);
    /// For a post to a QP that has stopped.
    [[gnu::cold]] Status flush_new_request();
    void ask_for_visits();
    /// After this, nothing touches the consumer's memory. It flushes the requests.
    virtual void stop_link() = 0;
    virtual void resume() {}
    [[nodiscard]] virtual bool peer_lacks_receive() const { return false; }

private:
    void on_new_receive();
    void on_shared_receive();
    void report_fault();

    BiasedLock lock_{BiasedLock::qp_rank};
    transport::QpAttr attr_;
    std::array<Cq::Member, 2> members_;
    Cq::Member& receiving_;
    Srq* srq_;
    Receive* next_receive_{};
    const Pd& pd_;
    uint32_t receive_pd_;
    bool is_stalled_{};
    bool is_stopped_{};
    std::atomic<transport::Fault> fault_{transport::Fault::work_failed};  ///< The first of any other kind stays.
    Srq::Stall stall_;
    transport::Host& host_;
    Deferred reporting_;
};

inline void Qp::complete_receive(DAT_DTO_COMPLETION_STATUS status, uint32_t length, bool solicited,
                                 transport::Arrival arrival, uint32_t immediate) {
    Receive& receive = *std::exchange(next_receive_, nullptr);
    receive.status = status;
    receive.received = length;
    receive.immediate = immediate;
    receive.arrival = arrival;
    receive.is_solicited = solicited;
    if (srq_ == nullptr) {
        receiving_.receives.complete(1);
        receiving_.has_news = receiving_.notifies = true;
    } else if (receiving_.cq != nullptr) {
        receiving_.cq->add_shared_receive(receiving_, static_cast<SharedReceive&>(receive));
    }
}

}  // namespace dapl::software
