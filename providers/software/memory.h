// PDs, MRs and MWs. Each MR and MW owns one key.
#pragma once

#include <atomic>

#include "providers/software/keys.h"

namespace dapl::transport {
class Host;
}

namespace dapl::software {

class Pd final : public transport::Pd {
public:
    Pd(transport::Host& host, KeySource& keys, uint32_t number) : host_{host}, keys_{keys}, number_{number} {}

    [[nodiscard]] uint32_t number() const { return number_; }
    [[nodiscard]] bool has_had_zero_based() const { return has_had_zero_based_.load(std::memory_order_relaxed); }

    Status reg_mr(const transport::MrAttr& attr, std::unique_ptr<transport::Mr>& mr) override;
    Status alloc_mw(bool is_type2, std::unique_ptr<transport::Mw>& mw) override;
    Status create_address_handle(const transport::Route& route,
                                 std::unique_ptr<transport::AddressHandle>& handle) override;
    Status create_srq(const transport::SrqAttr& attr, std::unique_ptr<transport::Srq>& queue) override;

private:
    transport::Host& host_;
    KeySource& keys_;
    uint32_t number_;
    std::atomic<bool> has_had_zero_based_{};
};

struct AddressHandle final : transport::AddressHandle {
    explicit AddressHandle(const transport::Route& route) : route{route} {}
    void* token() override { return this; }

    transport::Route route;
};

/// Carries out a bind that is being posted on the queue pair of `scope`.
void bind_mw(const transport::Binding& binding, Scope scope);

}  // namespace dapl::software
