// The base of a software transport's QPs. It owns its posted receives, or the one that it has taken from an SRQ.
// The lock that it is made with guards it. The calls that it overrides take that, and the others need it.
#pragma once

#include "providers/software/completion_queue.h"
#include "providers/software/memory.h"
#include "providers/software/shared_receive_queue.h"

namespace dapl::software {

class Qp : public transport::Qp, public CacheAligned {
public:
    Qp(transport::Host& host, const transport::QpAttr& attr, BiasedLock& lock);
    ~Qp() override;

    [[nodiscard]] BiasedLock& lock() const { return lock_; }
    [[nodiscard]] const transport::QpAttr& attr() const { return attr_; }
    [[nodiscard]] Scope scope() const { return {pd_, number()}; }
    /// What the keys of its receives are checked in. An SRQ's PD need not be that of its QPs.
    [[nodiscard]] Scope receive_scope() const { return {.pd = receive_pd_}; }
    [[nodiscard]] bool is_stopped() const { return is_stopped_; }

    Status post_receive(transport::WorkId id, transport::Segments segments) final {
        const std::scoped_lock lock{lock_};
        receives_.push(segments) = {id};
        if (is_stalled_ || is_stopped_) [[unlikely]]
            on_new_receive();
        return Status::ok();
    }
    void stop() final;
    Rnr rnr() final;

    /// The receive for the next message, which stays until it completes. If it is null, resume() follows once
    /// there is one.
    const ReceiveRing::Entry* next_receive() {
        if (receives_.empty() && srq_ != nullptr) srq_->take(receives_, stall_);
        is_stalled_ = receives_.empty();
        return is_stalled_ ? nullptr : &receives_.at(0);
    }
    void complete_receive(DAT_DTO_COMPLETION_STATUS status, uint32_t length = 0, bool solicited = false,
                          transport::Arrival arrival = {}, uint32_t immediate = 0) {
        const transport::WorkId id = receives_.at(0).id;
        receives_.pop();
        if (attr_.recv_cq == nullptr) return;
        static_cast<Cq*>(attr_.recv_cq)->push([&] {
            return transport::Completion{id, status, arrival, solicited, 0, length, immediate, number(), {}};
        });
    }
    void complete_request(transport::WorkId id, DAT_DTO_COMPLETION_STATUS status, bool notifies = true) const {
        static_cast<Cq*>(attr_.send_cq)->push([&] { return transport::Completion::of(id, status); }, notifies);
    }
    /// The core hears of it soon, and then stops the QP.
    void raise(transport::Fault fault);

protected:
    void set_number(uint32_t number) { describe(number, attr_.requests.segments, attr_.receives.segments); }
    /// After this, nothing touches the consumer's memory. It flushes the requests.
    virtual void stop_link() = 0;
    virtual void resume() {}
    [[nodiscard]] virtual bool peer_lacks_receive() const { return false; }

private:
    [[gnu::noinline]] void on_new_receive();
    void on_shared_receive();
    void report_fault();

    BiasedLock& lock_;
    transport::QpAttr attr_;
    Srq* srq_;
    ReceiveRing receives_;
    uint32_t pd_;
    uint32_t receive_pd_;
    bool is_stalled_{};
    bool is_stopped_{};
    std::atomic<transport::Fault> fault_{transport::Fault::work_failed};  ///< The first of any other kind stays.
    Srq::Stall stall_;
    transport::Host& host_;
    Deferred reporting_;
};

}  // namespace dapl::software
