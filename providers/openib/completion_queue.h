// Owns a verbs completion queue and its channel. Used under the adapter's lock.
#pragma once

#include "providers/openib/port.h"

namespace dapl::openib {

class CompletionQueue final : public transport::CompletionQueue {
public:
    CompletionQueue(const Port& port, transport::Host& host) : port_{port}, host_{host} {}
    Status open(void* owner, uint32_t length);

    [[nodiscard]] ibv_cq* cq() const { return cq_.get(); }

    bool poll() override;
    Status resize(uint32_t length) override;
    Status arm(bool solicited_only) override;
    [[nodiscard]] int descriptor() const override { return is_gone_ ? -1 : channel_->fd; }
    bool acknowledge() override;

private:
    [[nodiscard]] int size_for(uint32_t length) const;

    const Port& port_;
    transport::Host& host_;
    OwnedChannel channel_;
    OwnedCq cq_;
    unsigned invalidation_flags_ = IBV_WC_WITH_INV;
    bool is_gone_{};
};

}  // namespace dapl::openib
