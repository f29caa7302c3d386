// Zones, regions and windows. Each region and window owns one key.
#pragma once

#include "providers/software/keys.h"

namespace dapl::transport {
class Host;
}

namespace dapl::software {

class Zone final : public transport::Zone {
public:
    Zone(transport::Host& host, KeySource& keys, uint32_t number) : host_{host}, keys_{keys}, number_{number} {}

    [[nodiscard]] uint32_t number() const { return number_; }

    Status register_memory(const transport::RegionSetup& setup, std::unique_ptr<transport::Region>& region) override;
    Status create_window(bool for_one_queue, std::unique_ptr<transport::Window>& window) override;
    Status create_address_handle(const transport::Route& route,
                                 std::unique_ptr<transport::AddressHandle>& handle) override;
    Status create_shared_queue(const transport::SharedQueueSetup& setup,
                               std::unique_ptr<transport::SharedQueue>& queue) override;

private:
    transport::Host& host_;
    KeySource& keys_;
    uint32_t number_;
};

/// Carries out a bind that was posted on the queue pair of `scope`.
void bind_window(const transport::Binding& binding, Scope scope);

}  // namespace dapl::software
