// A transport's work and completion queues. They are used under the adapter's lock.
#pragma once

#include <chrono>

#include "dapl/transport/memory.h"

namespace dapl::transport {

/// Completions reach the core through Host::complete(). A transport may deliver them at any time,
/// and must deliver them in poll(). For dat_evd_dequeue, its final class also has:
///
///     static constexpr bool is_in_software;  // Then one poll serves every queue, and peers may need the core.
///     static constexpr uint32_t polls_before_yield;  // If so: some microseconds' worth of empty ones.
///     template <class Offer> bool take(Offer offer);
///
/// take() acts as poll(), but may first pass a success that has no other news to `offer(id, length)`.
/// It returns true if that did.
class Cq : public Resource {
public:
    /// Delivers at least one completion if there is any. Returns whether more may be ready.
    virtual bool poll() = 0;
    /// A new queue may be longer than was asked for, since cards round that up.
    [[nodiscard]] virtual uint32_t length() const = 0;
    virtual Status resize(uint32_t length) = 0;

    /// Says that nobody may poll for a while. The next completion must then make descriptor()
    /// readable, or be delivered from the service thread.
    virtual Status arm(bool solicited_only) = 0;
    /// Where nobody can be told that arm() has failed, it is tried again after this.
    static constexpr std::chrono::milliseconds arm_retry_delay{20};
    /// -1 for a queue that the service thread delivers for, and once the device has gone.
    [[nodiscard]] virtual int descriptor() const { return -1; }
    /// Makes the descriptor quiet again. Returns whether it had fired.
    virtual bool acknowledge() { return false; }
};

struct QueueCap {
    uint32_t depth{};
    uint32_t segments{};

    bool operator==(const QueueCap&) const = default;
};

struct QpAttr {
    void* owner{};  ///< Names the queue pair in faults.
    Pd* pd{};
    Cq* send_cq{};  ///< Either is null where its queue is not used.
    Cq* recv_cq{};
    Srq* srq{};
    bool is_datagram{};
    QueueCap requests;
    QueueCap receives;
    /// A device that cannot give requests all their segments may give them only this many.
    uint32_t min_send_sge{};

    bool operator==(const QpAttr&) const = default;
};

/// Takes receives from the start. Takes requests once connected, or from the start for datagrams.
/// The core never posts more than the depths that it asked for.
class Qp : public Resource {
public:
    virtual Status post(const Request& request) = 0;
    virtual Status post_receive(WorkId id, Segments segments) = 0;
    /// Ends all work for good. The core flushes whatever the transport does not report.
    virtual void stop() = 0;
    /// Whether the work that is outstanding at stop() is reported as flushed, a moment later.
    [[nodiscard]] virtual bool reports_flushes() const { return false; }
    /// After stop(): whether it may still report a receive that it took from its shared queue. Such a
    /// receive would be lost with the queue pair. This may call Host::fault().
    virtual bool may_hold_shared_receive() { return false; }

    [[nodiscard]] uint32_t number() const { return number_; }
    /// What was granted, which may be more than was asked for.
    [[nodiscard]] uint32_t max_send_sge() const { return max_send_sge_; }
    [[nodiscard]] uint32_t max_recv_sge() const { return max_recv_sge_; }

protected:
    void describe(uint32_t number, uint32_t max_send_sge, uint32_t max_recv_sge) {
        number_ = number;
        max_send_sge_ = max_send_sge;
        max_recv_sge_ = max_recv_sge;
    }

private:
    uint32_t number_{};
    uint32_t max_send_sge_{};
    uint32_t max_recv_sge_{};
};

}  // namespace dapl::transport
