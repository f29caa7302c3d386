// A transport's work and completion queues. As in verbs, any thread may post to a QP while another polls its CQ.
#pragma once

#include <chrono>
#include <optional>

#include "dapl/transport/memory.h"
#include "dapl/transport/work_ring.h"

namespace dapl::transport {

class Qp;

/// resize() is called under the adapter's lock, and the rest under the lock of the CQ's EVD.
class Cq : public Resource {
public:
    /// Returns how many it has filled in. That is fewer than were asked for only if the CQ is then empty.
    virtual size_t poll(std::span<Completion> completions) = 0;
    /// As poll(), but it need not move any data along, and so may give only what has completed already.
    virtual size_t poll_completed(std::span<Completion> completions) { return poll(completions); }
    /// A new queue may be longer than was asked for, since cards round that up.
    [[nodiscard]] virtual uint32_t length() const = 0;
    virtual Status resize(uint32_t length) = 0;

    /// Says that nobody may poll for a while. The next completion must then make descriptor() readable, or
    /// call the CQ's `on_notify`.
    virtual Status arm(bool solicited_only) = 0;
    /// Where nobody can be told that arm() has failed, it is tried again after this.
    static constexpr std::chrono::milliseconds arm_retry_delay{20};
    /// -1 for a CQ that calls `on_notify`, and once the device has gone.
    [[nodiscard]] virtual int descriptor() const { return -1; }
    /// Makes the descriptor quiet again. Returns whether it had fired.
    virtual bool acknowledge() { return false; }
    /// Where polls move the data along, this may be a descriptor that is readable while a poll would have work. A
    /// thread that sleeps on it needs no other thread to wake it. It may begin with any new QP, and then stays.
    [[nodiscard]] virtual int links_descriptor() const { return -1; }
    /// The calling thread sleeps on that, and makes the next poll.
    virtual void note_sleeper() {}
    /// The QP takes no more posts, and is about to be destroyed.
    virtual void detach(Qp& /*qp*/) {}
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
/// The core never posts more than the depths that it asked for. Posts come under the lock of the QP's EP, and
/// the other calls under the adapter's.
class Qp : public Resource {
public:
    /// Those of the WQEs in its two rings, with their tails.
    struct WqeSizes {
        size_t request = sizeof(Wqe);
        size_t receive = sizeof(Wqe);
    };
    [[nodiscard]] virtual WqeSizes wqe_sizes() const { return {}; }
    /// Comes before any post. The rings outlive it, and either is null where its queue is not used.
    virtual void use_rings(const WorkRing* /*requests*/, const WorkRing* /*receives*/) {}

    /// Comes just before the post of a bind, and does all of that which may be slow. It may make a `spare` window for
    /// the post, which the core frees afterwards.
    virtual Status prepare_bind(const Binding& binding, std::unique_ptr<Mw>& spare) = 0;
    virtual Status post(const Request& request) = 0;
    virtual Status post_receive(WorkId id, Segments segments) = 0;
    /// Posts a signalled write of no bytes. A refusal has no message, and no other effect.
    virtual Status post_marker(WorkId id) { return post({.operation = Operation::write, .id = id}); }
    /// The same, in a slot of its own beyond the depth that was asked for. The core has one outstanding at most.
    virtual Status post_probe(WorkId /*id*/) { return not_supported; }
    /// Ends all work for good. What is outstanding, and whatever is posted later, completes as flushed.
    virtual void stop() = 0;
    /// False once it has taken work that it cannot flush. The core then does that.
    [[nodiscard]] virtual bool reports_flushes() const { return true; }
    /// Whether even a suppressed request that succeeds has a completion.
    [[nodiscard]] virtual bool signals_every_request() const { return false; }
    /// A value that changes while the data of its requests moves. A card does not tell.
    virtual std::optional<uint64_t> progress() { return std::nullopt; }
    /// After stop(): whether it may still report a receive that it took from its shared queue. Such a
    /// receive would be lost with the queue pair. This may call Host::fault().
    virtual bool may_hold_shared_receive() { return false; }

    /// Which side's missing receive holds up a message. A card does not tell.
    struct Rnr {
        bool is_known{};
        bool peer_lacks_receive{};
        bool lacks_receive{};
    };
    virtual Rnr rnr() { return {}; }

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
