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
        ibv_wc entry;
        if (ibv_poll_cq(cq(), 1, &entry) <= 0) return false;
        if (entry.status == IBV_WC_SUCCESS && (entry.wc_flags & unusual_flags_) == 0 &&
            offer(entry.wr_id, entry.byte_len)) [[likely]]
            return true;
        deliver_from(entry);
        return false;
    }

    bool poll() override;
    Status resize(uint32_t length) override;
    Status arm(bool solicited_only) override;
    [[nodiscard]] int descriptor() const override { return is_gone_ ? -1 : channel_->fd; }
    bool acknowledge() override;

private:
    [[nodiscard]] transport::Completion completion_of(const ibv_wc& entry) const;
    /// Delivers this one, and all after it.
    [[gnu::cold]] void deliver_from(const ibv_wc& entry);
    [[nodiscard]] int size_for(uint32_t length) const;

    const Port& port_;
    transport::Host& host_;
    OwnedChannel channel_;
    OwnedCq cq_;
    unsigned unusual_flags_ = IBV_WC_WITH_IMM | IBV_WC_WITH_INV;
    bool is_gone_{};
};

}  // namespace dapl::openib
