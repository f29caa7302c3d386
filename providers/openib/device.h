// The verbs transport. It owns a port and the connection manager that each library brings, and
// turns the device's asynchronous events into faults. Used under the adapter's lock.
#pragma once

#include <set>

#include "providers/openib/completion_queue.h"
#include "providers/openib/neighbours.h"
#include "providers/openib/zero_based_regions.h"

namespace dapl::openib {

class Manager : public transport::ConnectionManager, public transport::Resource {
public:
    /// Fills in the address and the sizes of private data.
    virtual void describe(transport::Capabilities& capabilities) const = 0;
    /// The port has been read again, and its LID, GIDs or partition keys may differ.
    virtual void on_port_change() {}
};

class Device final : public transport::Device {
public:
    explicit Device(transport::Host& host);

    Port& port() { return port_; }
    transport::Host& host() { return host_; }
    Neighbours& neighbours() { return neighbours_; }
    /// Call it once the port is open. `inline_default` applies where DAPL_MAX_INLINE is not set.
    Status start(std::unique_ptr<Manager> manager, const char* manager_name, uint32_t inline_default);
    /// Handles the events that the service thread has not come to yet.
    void catch_up();
    [[nodiscard]] bool is_lost() const { return is_lost_; }

    [[nodiscard]] uint32_t inline_limit() const { return inline_limit_; }
    ZeroBasedRegions& zero_based_regions() { return zero_based_regions_; }
    /// Verbs wants a completion queue even for a queue that is never used.
    Status unused_cq(Cq*& queue);

    /// The QPs on an SRQ that have not raised IBV_EVENT_QP_LAST_WQE_REACHED.
    std::set<const ibv_qp*>& before_last_wqe() { return before_last_wqe_; }
    /// Some drivers never raise that event, and no attribute says so. It is true again when one comes.
    bool& raises_last_wqe() { return raises_last_wqe_; }

    [[nodiscard]] const transport::Capabilities& capabilities() const override { return capabilities_; }
    transport::ConnectionManager& connections() override { return *manager_; }
    Status alloc_pd(std::unique_ptr<transport::Pd>& pd) override;
    Status create_cq(void* owner, Callback on_notify, uint32_t length, std::unique_ptr<transport::Cq>& queue) override;
    Status create_qp(const transport::QpAttr& setup, std::unique_ptr<transport::Qp>& qp) override;

private:
    /// What peers know this side by.
    struct Identity {
        uint16_t lid{};
        uint16_t pkey_index{};
        Gid gid{};
        bool has_gid = true;
    };

    void on_async_event(const ibv_async_event& event);
    void follow_port();
    void look_for_removal();
    void lose_device();

    transport::Host& host_;
    Port port_;
    Neighbours neighbours_{port_, host_.reactor()};
    transport::Capabilities capabilities_;
    Identity identity_;
    uint32_t inline_limit_{};
    ZeroBasedRegions zero_based_regions_;
    std::set<const ibv_qp*> before_last_wqe_;
    bool raises_last_wqe_ = true;
    bool is_lost_{};
    std::unique_ptr<Cq> unused_cq_;
    Watch async_watch_;
    Timer removal_timer_;
    Timer port_timer_;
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
