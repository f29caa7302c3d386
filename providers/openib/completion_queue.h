// Owns a verbs completion queue and its channel. Used under the adapter's lock.
#pragma once

#include "providers/openib/port.h"

namespace dapl::openib {

class CompletionQueue final : public transport::CompletionQueue {
public:
    CompletionQueue(const Port& port, transport::Host& host) : port_{port}, host_{host} {}
    Status open(void* owner, uint32_t length);

    [[nodiscard]] ibv_cq* cq() const { return cq_.get(); }

    static constexpr bool is_in_software = false;
    template <class Offer>
    bool take(Offer offer) {
        if (ibv_poll_cq(cq(), 1, &taken_) <= 0) return false;
        if (taken_.status == IBV_WC_SUCCESS && (taken_.wc_flags & telling_flags) == 0 &&
            offer(taken_.wr_id, taken_.byte_len)) [[likely]]
            return true;
        deliver_from_taken();
        return false;
    }

    bool poll() override;
    Status resize(uint32_t length) override;
    Status arm(bool solicited_only) override;
    [[nodiscard]] int descriptor() const override { return is_gone_ ? -1 : channel_->fd; }
    bool acknowledge() override;

private:
    /// Every flag that is unusual on some device.
    static constexpr unsigned telling_flags = IBV_WC_WITH_IMM | IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK;

    [[nodiscard]] transport::Completion completion_of(const ibv_wc& entry) const;
    /// Delivers that one, and all after it.
    [[gnu::cold]] void deliver_from_taken();
    [[nodiscard]] int size_for(uint32_t length) const;

    const Port& port_;
    transport::Host& host_;
    OwnedChannel channel_;
    OwnedCq cq_;
    ibv_wc taken_{};
    unsigned unusual_flags_ = IBV_WC_WITH_IMM | IBV_WC_WITH_INV;
    bool is_gone_{};
};

}  // namespace dapl::openib
