// The verbs transport. It owns a port and the connection manager that each library brings, and
// turns the device's asynchronous events into faults. Used under the adapter's lock.
#pragma once

#include <atomic>

#include "providers/openib/port.h"

namespace dapl::openib {

class Manager : public transport::ConnectionManager, public transport::Resource {
public:
    /// Fills in the address and the sizes of private data.
    virtual void describe(transport::Capabilities& capabilities) const = 0;
};

class Device final : public transport::Device {
public:
    explicit Device(transport::Host& host);

    Port& port() { return port_; }
    transport::Host& host() { return host_; }
    /// Call it once the port is open. `inline_default` applies where DAPL_MAX_INLINE is not set.
    Status start(std::unique_ptr<Manager> manager, const char* manager_name, uint32_t inline_default);

    [[nodiscard]] uint32_t inline_limit() const { return inline_limit_.load(std::memory_order_relaxed); }
    /// Inline data is read from a segment's address, which is no pointer in a zero-based region.
    void forbid_inline_data() { inline_limit_ = 0; }
    /// Verbs wants a completion queue even for a queue that is never used.
    Status unused_completion_queue(ibv_cq*& queue);

    [[nodiscard]] const transport::Capabilities& capabilities() const override { return capabilities_; }
    transport::ConnectionManager& connections() override { return *manager_; }
    Status create_zone(std::unique_ptr<transport::Zone>& zone) override;
    Status create_completion_queue(void* owner, uint32_t length,
                                   std::unique_ptr<transport::CompletionQueue>& queue) override;
    Status create_queue_pair(const transport::QueuePairSetup& setup,
                             std::unique_ptr<transport::QueuePair>& queue_pair) override;

private:
    void on_async_event();
    void look_for_removal();
    void lose_device();

    transport::Host& host_;
    Port port_;
    transport::Capabilities capabilities_;
    std::atomic<uint32_t> inline_limit_{};
    OwnedCq unused_queue_;
    Watch async_watch_;
    Timer removal_timer_;
    std::unique_ptr<Manager> manager_;
};

/// What a library's open_device() does. `M::open(parameters)` opens the device's port.
template <class M>
Status open_with(transport::Host& host, const std::vector<std::string>& parameters,
                 std::unique_ptr<transport::Device>& result) {
    auto device = std::make_unique<Device>(host);
    auto manager = std::make_unique<M>(*device);
    DAPL_TRY(manager->open(parameters));
    DAPL_TRY(device->start(std::move(manager), M::name, M::inline_default));
    result = std::move(device);
    return Status::ok();
}

}  // namespace dapl::openib
