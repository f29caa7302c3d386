// The base of a transport that does in software what a card would: shm and ofi. Used under the
// adapter's lock.
#pragma once

#include <bit>

#include "providers/software/queue_pair.h"

namespace dapl::software {

class Device : public transport::Device, protected transport::ConnectionManager {
public:
    explicit Device(transport::Host& host);

    [[nodiscard]] const transport::Capabilities& capabilities() const final { return capabilities_; }
    transport::ConnectionManager& connections() final { return *this; }
    Status alloc_pd(std::unique_ptr<transport::Pd>& pd) final;

protected:
    virtual KeySource& keys() = 0;
    /// It is never 0, and its top bit is clear.
    uint32_t next_qp_num() { return last_queue_ = last_queue_ % INT32_MAX + 1; }

    transport::Capabilities capabilities_;  ///< A subclass adds its name, its address and its own limits.

private:
    transport::Host& host_;
    uint32_t last_pd_{};
    uint32_t last_queue_{};
};

/// Completions go straight to the core, so there is nothing to hold. `Engine` has poll(), take(offer),
/// `polls_before_yield` and rest(), which says that nobody may poll for a while.
template <class Engine>
class Cq final : public transport::Cq {
public:
    /// Programs were debugged on Mellanox's cards, so the length is rounded up as those do it.
    Cq(Engine& engine, uint32_t length) : engine_{engine}, length_{std::bit_ceil(length + 1) - 1} {}

    static constexpr bool is_in_software = true;
    static constexpr uint32_t polls_before_yield = Engine::polls_before_yield;
    template <class Offer>
    bool take(Offer offer) {
        return engine_.take(offer);
    }

    bool poll() override {
        engine_.poll();
        return false;
    }
    [[nodiscard]] uint32_t length() const override { return length_; }
    Status resize(uint32_t length) override {
        length_ = length;
        return Status::ok();
    }
    Status arm(bool /*solicited_only*/) override {
        engine_.rest();
        return Status::ok();
    }

private:
    Engine& engine_;
    uint32_t length_;
};

}  // namespace dapl::software
