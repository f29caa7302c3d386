// Owns the verbs CQ of an EVD, and its channel. Used under the adapter's lock.
//
// Some devices cannot resize a CQ, and no device can move a QP to another. On those, each QP reserves
// room for all its work when it is made, and a further CQ is added when the newest is fully reserved.
// No CQ can then overrun, whatever length the EVD is given later.
#pragma once

#include <map>

#include "providers/openib/port.h"

namespace dapl::openib {

class Cq final : public transport::Cq {
    struct Ring;

public:
    /// A work queue's room in a CQ. It keeps that CQ alive.
    class Reservation {
    public:
        Reservation(std::shared_ptr<Ring> ring, uint32_t entries);
        ~Reservation();
        Reservation(const Reservation&) = delete;
        Reservation& operator=(const Reservation&) = delete;

        [[nodiscard]] ibv_cq* cq() const;

    private:
        std::shared_ptr<Ring> ring_;
        uint32_t entries_;
    };

    Cq(const Port& port, transport::Host& host) : port_{port}, host_{host} {}
    ~Cq() override;
    Status open(void* owner, uint32_t length);

    /// For a work queue of that depth. The QPs of one `srq` share their room.
    Status reserve(uint32_t depth, const ibv_srq* srq, std::shared_ptr<Reservation>& reservation);

    static constexpr bool is_in_software = false;
    template <class Offer>
    bool take(Offer offer) {
        if (only_cq_ == nullptr) [[unlikely]]
            return deliver_all();
        if (ibv_poll_cq(only_cq_, 1, &taken_) <= 0) return false;
        if (taken_.status == IBV_WC_SUCCESS && (taken_.wc_flags & telling_flags) == 0 &&
            offer(taken_.wr_id, taken_.byte_len)) [[likely]]
            return true;
        return deliver_from_taken();
    }

    bool poll() override;
    [[nodiscard]] uint32_t length() const override { return length_; }
    Status resize(uint32_t length) override;
    Status arm(bool solicited_only) override;
    [[nodiscard]] int descriptor() const override { return is_gone_ ? -1 : channel_->fd; }
    bool acknowledge() override;

private:
    /// Every flag that is unusual on some device.
    static constexpr unsigned telling_flags = IBV_WC_WITH_IMM | IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK;

    [[nodiscard]] transport::Completion completion_of(const ibv_wc& entry) const;
    // Both return false, for take().
    [[gnu::cold]] bool deliver_from_taken();
    [[gnu::cold]] bool deliver_all();
    bool poll(ibv_cq* cq);
    [[nodiscard]] int size_for(uint64_t length) const;
    Status add_ring(int size);
    Status arm(ibv_cq* cq);

    const Port& port_;
    transport::Host& host_;
    void* owner_{};
    uint32_t length_{};
    std::shared_ptr<ibv_comp_channel> channel_;
    std::vector<std::shared_ptr<Ring>> rings_;  ///< The newest is last.
    ibv_cq* only_cq_{};                         ///< Null while there are several.
    ibv_wc taken_{};
    unsigned unusual_flags_ = IBV_WC_WITH_IMM | IBV_WC_WITH_INV;
    std::optional<bool> armed_for_solicited_only_;
    bool is_gone_{};
};

}  // namespace dapl::openib
