// One port of a verbs device. It owns the device's context, and knows how to address a peer from
// here. The device's attributes are fixed once it is open. The port's change under the adapter's lock.
#pragma once

#include "providers/openib/gid_table.h"
#include "providers/openib/probes.h"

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
    /// For scm and ucm. `parameters` are a device's name and, if it is not 1, a port number. A pattern or "default"
    /// gives the first port that is active, of that number if there is one.
    Status open(const std::vector<std::string>& parameters);
    Status open(const std::string& device, uint8_t number);
    /// Reads the port's state, LID, GIDs and partition keys again.
    Status refresh();
    /// Fails, and says why, unless the port was active when it was last read.
    Status check_active() const;

    [[nodiscard]] ibv_context* context() const { return context_.get(); }
    [[nodiscard]] std::shared_ptr<ibv_context> share_context() const { return context_; }
    [[nodiscard]] const char* name() const { return context_->device->name; }
    [[nodiscard]] uint8_t number() const { return number_; }
    [[nodiscard]] const ibv_device_attr& device() const { return device_; }
    [[nodiscard]] const ibv_port_attr& attributes() const { return attributes_; }
    [[nodiscard]] const PathSettings& settings() const { return settings_; }
    [[nodiscard]] const GidTable& gids() const { return gids_; }
    [[nodiscard]] const Abilities& abilities() const { return abilities_; }
    [[nodiscard]] bool is_iwarp() const { return context_->device->transport_type == IBV_TRANSPORT_IWARP; }
    /// Whether the driver may post a receive with write(), which is a cancellation point. Of rdma-core's drivers, only
    /// that of Chelsio's T4 does, when it has the kernel ring its doorbell.
    [[nodiscard]] bool receives_may_be_cancelled() const {
        return device_.vendor_id == 0x1425 && device_.vendor_part_id >> 12 == 4;
    }
    /// Soft-RoCE, soft-iWARP, hfi1 and qib post every request with write(). The vendor ids of the last two vary.
    [[nodiscard]] bool requests_may_be_cancelled() const {
        return receives_may_be_cancelled() || is_soft_roce() || is_soft_iwarp() || (!is_ethernet() && !is_mellanox());
    }
    /// bnxt_re frees the CQ's ring when the kernel refuses, as older kernels do. So it cannot even be asked.
    [[nodiscard]] bool refused_resize_breaks_cq() const { return device_.vendor_id == 0x14E4; }
    /// Before rdma-core 44, irdma copies only the first segment of an inline request.
    [[nodiscard]] bool inlines_only_one_segment() const { return device_.vendor_id == 0x8086; }
    /// If not, has_gone() must be asked now and then.
    [[nodiscard]] bool reports_removal() const { return is_mellanox(); }
    [[nodiscard]] bool is_soft_iwarp() const { return device_.vendor_id == 0x626D74; }
    /// Whether the device has left sysfs since it was opened.
    [[nodiscard]] bool has_gone() const { return was_in_sysfs_ && !is_in_sysfs(); }
    [[nodiscard]] bool is_ethernet() const { return attributes_.link_layer == IBV_LINK_LAYER_ETHERNET; }
    /// An SR-IOV function on InfiniBand shares its LID, and is told apart only by the GID in the GRH.
    [[nodiscard]] bool needs_grh() const { return !is_ethernet() && (attributes_.flags & IBV_QPF_GRH_REQUIRED) != 0; }
    [[nodiscard]] uint16_t pkey_index() const { return pkey_index_; }
    [[nodiscard]] ibv_mtu mtu() const { return std::min(chosen_mtu_.value_or(IBV_MTU_4096), attributes_.active_mtu); }
    /// For a peer that does not say what its own is.
    [[nodiscard]] ibv_mtu assumed_mtu() const { return chosen_mtu_ ? mtu() : std::min(mtu(), IBV_MTU_2048); }

    [[nodiscard]] transport::Route route(uint16_t lid, const GidPair& gids, bool peer_needs_grh) const;
    [[nodiscard]] ibv_ah_attr address_vector(const transport::Route& route) const;

    /// Puts what `create()` returns into `object`. Some drivers refuse a size without setting errno.
    template <class Object, class Create>
    Status create(Object& object, const char* operation, DAT_RETURN_SUBTYPE resource, Create create) const {
        errno = 0;
        auto* made = create();
        if (made == nullptr) return not_created(operation, errno, resource);
        object.reset(made);
        return Status::ok();
    }
    Status not_created(const char* operation, int number, DAT_RETURN_SUBTYPE resource) const;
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
    Status open_first_active(const std::string& pattern, uint8_t number);
    Status open_context(ibv_device* device);
    /// Fails unless the device has that port, and it is active.
    Status choose_port(uint8_t number);
    Status finish_open();
    Status read_attributes();
    Status read_tables();
    void read_settings();
    [[nodiscard]] bool is_soft_roce() const { return device_.vendor_id == 0 || device_.vendor_id == 0xFFFFFF; }
    [[nodiscard]] bool is_mellanox() const { return device_.vendor_id == 0x02C9 || device_.vendor_id == 0x15B3; }
    [[nodiscard]] bool is_in_sysfs() const;

    std::shared_ptr<ibv_context> context_;
    OwnedCq offset_filler_cq_;
    uint8_t number_{};
    ibv_device_attr device_{};
    ibv_port_attr attributes_{};
    PathSettings settings_{};
    GidTable gids_;
    long chosen_pkey_{};
    uint16_t pkey_index_{};
    std::optional<ibv_mtu> chosen_mtu_;
    Abilities abilities_;
    bool was_in_sysfs_{};
};

}  // namespace dapl::openib
