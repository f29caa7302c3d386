// Owns the verbs CQ of an EVD, and its channel. A poll of the only CQ takes no lock of its own.
//
// Some devices cannot resize a CQ, and no device can move a QP to another. On those, each QP reserves
// room for all its work when it is made, and a further CQ is added when the newest is fully reserved.
// No CQ can then overrun, whatever length the EVD is given later.
#pragma once

#include <map>

#include "dapl/support/cache_line.h"
#include "providers/openib/completion_order.h"
#include "providers/openib/port.h"

namespace dapl::openib {

class Cq final : public transport::Cq, public CacheAligned {
    struct Ring;

public:
    /// A work queue's room in a CQ. It keeps that CQ alive.
    class Reservation : boost::noncopyable {
    public:
        Reservation(std::shared_ptr<Ring> ring, uint32_t entries);
        ~Reservation();

        [[nodiscard]] ibv_cq* cq() const;

    private:
        std::shared_ptr<Ring> ring_;
        uint32_t entries_;
    };

    Cq(const Port& port, Reactor& reactor) : port_{port}, retiring_{reactor, call<&Cq::retire_rings>(this)} {}
    ~Cq() override;
    Status open(void* owner, uint32_t length);

    /// For a work queue of that depth. The QPs of one `srq` share their room.
    Status reserve(uint32_t depth, const ibv_srq* srq, std::shared_ptr<Reservation>& reservation);

    size_t poll(std::span<transport::Completion> completions) override {
        auto* entries = reinterpret_cast<ibv_wc*>(completions.data());
        const auto wanted = static_cast<int>(completions.size());
        ibv_cq* cq = only_cq_.load(std::memory_order_acquire);
        const int count = cq != nullptr ? ibv_poll_cq(cq, wanted, entries) : poll_slowly(wanted, entries);
        if (count <= 0) return 0;
        const size_t taken = std::min<size_t>(count, completions.size());
        for (transport::Completion& each : completions.first(taken)) {
            if (each.status != DAT_DTO_SUCCESS || (each.for_verbs[1] & imm_or_inv_flags_) != 0) [[unlikely]] {
                translate(each);
            } else {
                each.arrival = transport::Arrival::message;
                each.solicited = false;
            }
        }
        return taken;
    }
    [[nodiscard]] uint32_t length() const override { return length_; }
    Status resize(uint32_t length) override;
    Status arm(bool solicited_only) override;
    [[nodiscard]] int descriptor() const override { return is_gone_ ? -1 : channel_->fd; }
    bool acknowledge() override;
    /// Null on a device that keeps the order itself.
    [[nodiscard]] std::shared_ptr<CompletionOrder> order() const { return order_; }

private:
    /// Turns the status, the opcode and the flags that the driver has written into DAT's.
    void translate(transport::Completion& completion) const;
    [[gnu::noinline]] int poll_slowly(int wanted, ibv_wc* entries);
    int poll_each(int wanted, ibv_wc* entries);
    void retire_rings();
    [[nodiscard]] int size_for(uint64_t length) const;
    Status add_ring(int size);
    Status arm(ibv_cq* cq);

    std::atomic<ibv_cq*> only_cq_{};  ///< Null while there are several, or if there is an `order_`.
    unsigned imm_or_inv_flags_ = IBV_WC_WITH_IMM | IBV_WC_WITH_INV;
    const Port& port_;
    void* owner_{};
    uint32_t length_{};
    std::shared_ptr<ibv_comp_channel> channel_;
    std::atomic<bool> is_gone_{};
    std::shared_ptr<CompletionOrder> order_;

    std::mutex rings_lock_;  ///< Guards the next three. The rings change under the adapter's lock too.
    std::vector<std::shared_ptr<Ring>> rings_;  ///< The newest is last.
    size_t last_polled_{};
    std::optional<bool> armed_for_solicited_only_;
    Deferred retiring_;
};

}  // namespace dapl::openib
