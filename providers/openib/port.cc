#include "providers/openib/port.h"

#include <unistd.h>

#include <bit>
#include <charconv>
#include <cstring>

#include "dat/common/settings.h"

namespace dapl::openib {
namespace {

constexpr DAT_RETURN no_device = error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE);

/// In rising order of how far it can be routed on common networks.
enum class Scope { link_local, ipv6, ipv4 };

Scope scope_of(const Gid& gid) {
    const auto address = std::bit_cast<in6_addr>(gid);
    if (IN6_IS_ADDR_V4MAPPED(&address)) return Scope::ipv4;
    return IN6_IS_ADDR_LINKLOCAL(&address) ? Scope::link_local : Scope::ipv6;
}

Gid gid_for(const Address& address) {
    if (address.family() != AF_INET) return std::bit_cast<Gid>(address.v6.sin6_addr);
    Gid gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
    std::memcpy(&gid[12], &address.v4.sin_addr, sizeof address.v4.sin_addr);
    return gid;
}

/// The first entry of the highest rank.
template <class Rank>
const ibv_gid_entry& best_of(const std::vector<ibv_gid_entry>& entries, Rank rank) {
    return *std::max_element(entries.begin(), entries.end(),
                             [&](const auto& one, const auto& other) { return rank(one) < rank(other); });
}

struct PackedRoute {
    Gid gid;
    uint16_t lid;
    uint16_t source_index;
};

}  // namespace

Status Port::open(const std::vector<std::string>& parameters) {
    uint8_t number = 1;
    if (parameters.size() > 1) {
        const std::string& text = parameters[1];
        const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (problem != std::errc{} || end != text.data() + text.size()) {
            return fail(no_device, "\"%s\" is not a port number", text.c_str());
        }
    }
    return open(parameters[0], number);
}

Status Port::open_context(const std::string& device) {
    int count = 0;
    const Owned<ibv_device*, ibv_free_device_list> devices{ibv_get_device_list(&count)};
    if (!devices && errno != ENOSYS) return fail_errno(errno, "ibv_get_device_list", "this host");
    for (ibv_device* each : std::span{devices.get(), static_cast<size_t>(count)}) {
        if (device != ibv_get_device_name(each)) continue;
        context_.reset(ibv_open_device(each));
        return context_ ? Status::ok() : fail_errno(errno, "ibv_open_device", device.c_str());
    }
    return fail(no_device, "this host has no RDMA device \"%s\" (see ibv_devices)", device.c_str());
}

Status Port::open(const std::string& device, uint8_t number) {
    DAPL_TRY(open_context(device));
    was_in_sysfs_ = is_in_sysfs();
    DAPL_TRY(check("ibv_query_device", ibv_query_device(context(), &device_)));
    if (number == 0 || number > device_.phys_port_cnt) {
        return fail(no_device, "%s has no port %u: it has %u", name(), number, device_.phys_port_cnt);
    }
    number_ = number;
    DAPL_TRY(check("ibv_query_port", ibv_query_port(context(), number, &attributes_)));
    if (attributes_.state != IBV_PORT_ACTIVE) {
        return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE),
                    "port %u of %s is down: its state is %s (check the link and the subnet manager)", number, name(),
                    ibv_port_state_str(attributes_.state));
    }
    read_settings();
    return read_gids();
}

bool Port::is_in_sysfs() const { return access(context_->device->dev_path, F_OK) == 0 || errno != ENOENT; }

void Port::read_settings() {
    const auto byte = [](dat::SettingName name, long fallback) {
        return static_cast<uint8_t>(dat::setting(name, fallback));
    };
    settings_ = {byte("DAPL_ACK_TIMER", 20), byte("DAPL_ACK_RETRY", 7),          byte("DAPL_RNR_TIMER", 12),
                 byte("DAPL_RNR_RETRY", 7),  byte("DAPL_HOP_LIMIT", 255),        byte("DAPL_TCLASS", 0),
                 byte("DAPL_IB_SL", 0),      byte("DAPL_GLOBAL_ROUTING", 0) != 0};

    mtu_ = attributes_.active_mtu;
    const auto bytes = static_cast<unsigned>(dat::setting("DAPL_IB_MTU", 0));
    has_chosen_mtu_ = bytes != 0;
    if (has_chosen_mtu_) mtu_ = std::min(mtu_, static_cast<ibv_mtu>(std::countr_zero(bytes / 128)));

    const long wanted = dat::setting("DAPL_IB_PKEY", 0);
    for (uint16_t index = 0; wanted != 0 && index < attributes_.pkey_tbl_len; ++index) {
        __be16 pkey = 0;
        if (ibv_query_pkey(context(), number_, index, &pkey) == 0 && ntohs(pkey) == wanted) {
            pkey_index_ = index;
            return;
        }
    }
    if (wanted != 0) dat::report_bad_setting("DAPL_IB_PKEY", "a partition key of this port");
}

Status Port::read_gids() {
    // InfiniBand has many valid entries, and needs only the first. RoCE has one for each IP address.
    const long chosen = dat::setting("DAPL_IB_GID_INDEX", -1);
    const auto read = [&](long index) {
        ibv_gid_entry entry{};
        if (ibv_query_gid_ex(context(), number_, index, &entry, 0) == 0) gids_.push_back(entry);
    };
    if (chosen >= 0) read(chosen);
    if (!gids_.empty()) return Status::ok();
    if (chosen >= 0)
        dat::report_bad_setting("DAPL_IB_GID_INDEX", "the index of a GID of this port (see ibv_devinfo -v)");

    const int count = is_ethernet() ? std::min(attributes_.gid_tbl_len, 256) : 1;
    for (int index = 0; index < count; ++index) read(index);
    if (!gids_.empty()) return Status::ok();
    return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                "port %u of %s has no GID: give its interface an IP address", number_, name());
}

Gid Port::gid_of(const ibv_gid_entry& entry) { return std::bit_cast<Gid>(entry.gid); }

Gid Port::compatible_gid() const { return gid_of(gids_.front()); }

Gid Port::preferred_gid(const Address& address) const {
    return gid_of(best_of(gids_, [&](const ibv_gid_entry& entry) {
        return std::pair{gid_of(entry) == gid_for(address), scope_of(gid_of(entry))};
    }));
}

const ibv_gid_entry& Port::entry_towards(const Gid& peer) const {
    // A link-local GID is what the reference sends, and it uses index 0 whatever its RoCE version.
    if (scope_of(peer) == Scope::link_local) return gids_.front();
    return best_of(gids_, [&](const ibv_gid_entry& entry) {
        const Gid gid = gid_of(entry);
        const auto shared_prefix = std::mismatch(gid.begin(), gid.end(), peer.begin()).first - gid.begin();
        return std::tuple{scope_of(gid) == scope_of(peer), shared_prefix, entry.gid_type == IBV_GID_TYPE_ROCE_V2};
    });
}

bool Port::can_reach(const Gid& peer) const { return scope_of(gid_towards(peer)) == scope_of(peer); }

transport::Route Port::route_to(uint16_t lid, const Gid& gid) const {
    if (!is_ethernet() && (!settings_.global_routing || gid == Gid{}))
        return std::bit_cast<transport::Route>(PackedRoute{{}, lid, 0});
    const auto source_index = static_cast<uint16_t>(entry_towards(gid).gid_index);
    return std::bit_cast<transport::Route>(PackedRoute{gid, is_ethernet() ? uint16_t{0} : lid, source_index});
}

ibv_ah_attr Port::address_vector(const transport::Route& route) const {
    const auto packed = std::bit_cast<PackedRoute>(route);
    ibv_ah_attr vector{};
    vector.dlid = packed.lid;
    vector.sl = settings_.service_level;
    vector.port_num = number_;
    if (packed.gid != Gid{}) {
        vector.is_global = 1;
        vector.grh = {std::bit_cast<ibv_gid>(packed.gid), 0, static_cast<uint8_t>(packed.source_index),
                      settings_.hop_limit, settings_.traffic_class};
    }
    return vector;
}

}  // namespace dapl::openib
