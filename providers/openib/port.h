// One port of a verbs device. It owns the device's context, and knows how to address a peer from
// here. It does not change once open.
#pragma once

#include <optional>

#include "providers/openib/verbs.h"

namespace dapl::openib {

/// The reference's settings for a path. rdma_cm chooses these itself for its connections.
struct PathSettings {
    uint8_t ack_timer;
    uint8_t ack_retry;
    uint8_t rnr_timer;
    uint8_t rnr_retry;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint8_t service_level;
    bool global_routing;
};

class Port {
public:
    /// `parameters` are a device's name and, if it is not 1, a port number.
    Status open(const std::vector<std::string>& parameters);
    Status open(const std::string& device, uint8_t number);

    [[nodiscard]] ibv_context* context() const { return context_.get(); }
    [[nodiscard]] const char* name() const { return context_->device->name; }
    [[nodiscard]] uint8_t number() const { return number_; }
    [[nodiscard]] const ibv_device_attr& device() const { return device_; }
    [[nodiscard]] const ibv_port_attr& attributes() const { return attributes_; }
    [[nodiscard]] const PathSettings& settings() const { return settings_; }
    [[nodiscard]] bool is_iwarp() const { return context_->device->transport_type == IBV_TRANSPORT_IWARP; }
    /// Software devices post with write(), and some cards' drivers do now and then.
    [[nodiscard]] bool posts_may_be_cancelled() const { return !is_mellanox(); }
    /// If not, has_gone() must be asked now and then.
    [[nodiscard]] bool reports_removal() const { return is_mellanox(); }
    /// Whether the device has left sysfs since it was opened.
    [[nodiscard]] bool has_gone() const { return was_in_sysfs_ && !is_in_sysfs(); }
    [[nodiscard]] bool is_ethernet() const { return attributes_.link_layer == IBV_LINK_LAYER_ETHERNET; }
    [[nodiscard]] uint16_t pkey_index() const { return pkey_index_; }
    [[nodiscard]] ibv_mtu mtu() const { return mtu_; }
    /// For a peer that does not say what its own is.
    [[nodiscard]] ibv_mtu assumed_mtu() const { return has_chosen_mtu_ ? mtu_ : std::min(mtu_, IBV_MTU_2048); }

    /// The GID that suits the link, and `address` if the port has it.
    [[nodiscard]] Gid preferred_gid(const Address& address = {}) const;
    /// The one that the reference uses, unless DAPL_IB_GID_INDEX names another.
    [[nodiscard]] Gid compatible_gid() const;
    /// The one to use towards a peer. RoCE needs both ends in one address family and scope.
    [[nodiscard]] Gid gid_towards(const Gid& peer) const { return gid_of(entry_towards(peer)); }

    [[nodiscard]] bool can_reach(const Gid& peer) const;
    [[nodiscard]] transport::Route route_to(uint16_t lid, const Gid& gid) const;
    [[nodiscard]] ibv_ah_attr address_vector(const transport::Route& route) const;

    /// Fails with the reason in `number`, which verbs calls either return or leave in errno.
    Status failed(const char* operation, int number, DAT_RETURN_SUBTYPE resource = DAT_RESOURCE_DEVICE) const {
        return fail_errno(number < 0 ? errno : number, operation, name(), resource);
    }
    /// A post returns its reason, negated by some drivers, and errno is stale.
    [[gnu::cold, gnu::noinline]] Status refused(const char* operation, int result,
                                                DAT_RETURN_SUBTYPE resource = DAT_RESOURCE_TEP) const {
        return fail_errno(std::abs(result), operation, name(), resource);
    }
    Status check(const char* operation, int result) const {
        return result == 0 ? Status::ok() : failed(operation, result);
    }

private:
    Status open_context(const std::string& device);
    Status read_gids();
    void read_settings();
    [[nodiscard]] bool is_mellanox() const { return device_.vendor_id == 0x02C9 || device_.vendor_id == 0x15B3; }
    [[nodiscard]] bool is_in_sysfs() const;
    [[nodiscard]] const ibv_gid_entry& entry_towards(const Gid& peer) const;
    static Gid gid_of(const ibv_gid_entry& entry);

    OwnedContext context_;
    uint8_t number_{};
    ibv_device_attr device_{};
    ibv_port_attr attributes_{};
    PathSettings settings_{};
    uint16_t pkey_index_{};
    ibv_mtu mtu_{};
    bool has_chosen_mtu_{};
    bool was_in_sysfs_{};
    std::vector<ibv_gid_entry> gids_;  ///< Those that may be used, in order of index. Never empty.
};

}  // namespace dapl::openib
