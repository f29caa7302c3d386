#include "providers/openib/port.h"

#include <unistd.h>

#include <bit>
#include <charconv>

#include "dat/common/kernel_names.h"
#include "providers/openib/device_list.h"
#include "providers/openib/newer_verbs.h"
#include "providers/openib/settings.h"

namespace dapl::openib {
namespace {

constexpr DAT_RETURN port_down = error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);

struct PackedRoute {
    Gid gid;
    uint16_t lid;
    uint16_t source_index;
};

/// Before Linux 5.12, a fork may leave the card writing to the child's copy of a registered page. libibverbs prevents
/// that if it is asked before the process has registered anything. The child then lacks those pages.
void ask_for_fork_safety() {
    if (setting("DAPL_FORK_SAFE", 1) == 0 || kernel_copies_on_fork()) return;
    static const int number = ibv_fork_init();
    if (number != 0) log(Level::info, "ibv_fork_init failed, so a fork may not be safe: %s", describe_errno(number));
}

}  // namespace

Status Port::open(const std::vector<std::string>& parameters) {
    const bool is_pattern = dat::is_pattern(parameters[0]);
    uint8_t number = is_pattern ? 0 : 1;
    if (parameters.size() > 1) {
        const std::string& text = parameters[1];
        const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (problem != std::errc{} || end != text.data() + text.size()) {
            return fail(no_device, "\"%s\" is not a port number", text.c_str());
        }
    }
    if (is_pattern) return open_first_active(parameters[0], number);
    DAPL_TRY(open(parameters[0], number));
    if (is_iwarp()) return fail(not_supported, "%s is an iWARP device, which only libdaplofa.so.2 can connect", name());
    return Status::ok();
}

Status Port::open(const std::string& device, uint8_t number) {
    DeviceList devices;
    DAPL_TRY(devices.find(device));
    DAPL_TRY(open_context(devices.found()[0]));
    DAPL_TRY(choose_port(number));
    return finish_open();
}

Status Port::open_first_active(const std::string& pattern, uint8_t number) {
    DeviceList devices;
    DAPL_TRY(devices.find(pattern));
    int ports_that_are_down = 0;
    for (ibv_device* device : devices.found()) {
        if (device->transport_type != IBV_TRANSPORT_IB) continue;
        DAPL_TRY(open_context(device));
        for (int each = 1; each <= device_.phys_port_cnt; ++each) {
            if (number != 0 && each != number) continue;
            number_ = each;
            DAPL_TRY(read_attributes());
            if (attributes_.state == IBV_PORT_ACTIVE) {
                log(Level::info, "\"%s\" stands for port %u of %s", pattern.c_str(), number_, name());
                return finish_open();
            }
            ++ports_that_are_down;
        }
    }
    if (ports_that_are_down == 0)
        return fail(no_device, "this host has no InfiniBand or RoCE port that \"%s\" stands for", pattern.c_str());
    return fail(port_down, "each port that \"%s\" stands for is down (check the link and the subnet manager)",
                pattern.c_str());
}

Status Port::open_context(ibv_device* device) {
    if (device->transport_type != IBV_TRANSPORT_IB && device->transport_type != IBV_TRANSPORT_IWARP)
        return fail(no_device, "%s has no RC queue pairs", device->name);
    ask_for_fork_safety();
    OwnedContext opened{ibv_open_device(device)};
    if (!opened) return fail_errno(errno, "ibv_open_device", device->name);
    context_ = std::move(opened);
    was_in_sysfs_ = is_in_sysfs();
    return check("ibv_query_device", ibv_query_device(context(), &device_));
}

Status Port::choose_port(uint8_t number) {
    if (number == 0 || number > device_.phys_port_cnt) {
        return fail(no_device, "%s has no port %u: it has %u", name(), number, device_.phys_port_cnt);
    }
    number_ = number;
    DAPL_TRY(read_attributes());
    return check_active();
}

Status Port::finish_open() {
    read_settings();
    DAPL_TRY(read_tables());
    if (is_soft_iwarp()) {
        // libsiw takes the mmap offset 0x90000 for a failure, and refuses whichever queue the kernel has put there.
        // With its entries of 32 bytes, this CQ takes the first 1 MiB of offsets.
        constexpr int entries = 32768;
        DAPL_TRY(create(offset_filler_cq_, "ibv_create_cq", DAT_RESOURCE_TEVD,
                        [&] { return ibv_create_cq(context(), entries, nullptr, nullptr, 0); }));
    }
    return probe(*this, abilities_);
}

Status Port::refresh() {
    DAPL_TRY(read_attributes());
    // A port that is down may have no GIDs. They are read when it comes back.
    return attributes_.state == IBV_PORT_ACTIVE ? read_tables() : Status::ok();
}

Status Port::read_attributes() {
    ibv_port_attr attributes{};
    DAPL_TRY(check("ibv_query_port", ibv_query_port(context(), number_, &attributes)));
    attributes_ = attributes;
    return Status::ok();
}

Status Port::check_active() const {
    if (attributes_.state == IBV_PORT_ACTIVE) return Status::ok();
    return fail(port_down, "port %u of %s is down: its state is %s (check the link and the subnet manager)", number_,
                name(), ibv_port_state_str(attributes_.state));
}

bool Port::is_in_sysfs() const { return access(context_->device->dev_path, F_OK) == 0 || errno != ENOENT; }

void Port::read_settings() {
    const auto byte = [](SettingName name, long fallback) { return static_cast<uint8_t>(setting(name, fallback)); };
    const long retries = is_soft_roce() ? 6 : 7;  // Soft-RoCE takes 7 to mean for ever.
    settings_ = {.ack_timer = byte("DAPL_ACK_TIMER", 20),
                 .ack_retry = byte("DAPL_ACK_RETRY", retries),
                 .rnr_timer = byte("DAPL_RNR_TIMER", 12),
                 .rnr_retry = byte("DAPL_RNR_RETRY", 7),
                 .hop_limit = byte("DAPL_HOP_LIMIT", 255),
                 .traffic_class = byte("DAPL_TCLASS", 0),
                 .service_level = byte("DAPL_IB_SL", 0),
                 .global_routing = byte("DAPL_GLOBAL_ROUTING", 0) != 0};
    // A shorter wait than the card's own delay in acknowledging would only cause retries. 0 waits for ever.
    if (settings_.ack_timer != 0) settings_.ack_timer = std::max(settings_.ack_timer, device_.local_ca_ack_delay);

    if (const auto bytes = static_cast<unsigned>(setting("DAPL_IB_MTU", 0)); bytes != 0)
        chosen_mtu_ = static_cast<ibv_mtu>(std::countr_zero(bytes / 128));
    chosen_pkey_ = setting("DAPL_IB_PKEY", 0);
}

Status Port::read_tables() {
    const auto find_pkey = [&] {
        for (uint16_t index = 0; index < attributes_.pkey_tbl_len; ++index) {
            __be16 pkey = 0;
            if (ibv_query_pkey(context(), number_, index, &pkey) != 0 || ntohs(pkey) != chosen_pkey_) continue;
            pkey_index_ = index;
            return true;
        }
        return false;
    };
    if (chosen_pkey_ != 0 && !find_pkey())
        dat::report_bad_setting(SettingName{"DAPL_IB_PKEY"}, "a partition key of this port");
    // InfiniBand has many valid entries, and needs only the first. RoCE has some for each IP address.
    return gids_.read(context(), number_, is_ethernet() && !is_iwarp(),
                      is_ethernet() ? std::min(attributes_.gid_tbl_len, 256) : 1);
}

Status Port::not_created(const char* operation, int number, DAT_RETURN_SUBTYPE resource) const {
    if (number != 0) return failed(operation, number, resource);
    return fail(out_of(resource), "%s failed on %s, whose driver gives no reason: the size may be over its limit",
                operation, name());
}

transport::Route Port::route(uint16_t lid, const GidPair& gids, bool peer_needs_grh) const {
    if (is_ethernet()) return std::bit_cast<transport::Route>(PackedRoute{gids.peer, 0, gids.own.index});
    const bool has_grh = needs_grh() || peer_needs_grh || settings_.global_routing;
    return std::bit_cast<transport::Route>(has_grh ? PackedRoute{gids.peer, lid, gids.own.index}
                                                   : PackedRoute{{}, lid, 0});
}

ibv_ah_attr Port::address_vector(const transport::Route& route) const {
    const auto packed = std::bit_cast<PackedRoute>(route);
    ibv_ah_attr vector{};
    vector.dlid = packed.lid;
    vector.sl = settings_.service_level;
    vector.port_num = number_;
    if (packed.gid != Gid{}) {
        vector.is_global = 1;
        vector.grh = {.dgid = std::bit_cast<ibv_gid>(packed.gid),
                      .flow_label = 0,
                      .sgid_index = static_cast<uint8_t>(packed.source_index),
                      .hop_limit = settings_.hop_limit,
                      .traffic_class = settings_.traffic_class};
    }
    return vector;
}

}  // namespace dapl::openib
