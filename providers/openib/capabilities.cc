#include "providers/openib/capabilities.h"

#include <bit>
#include <cstdio>

#include "providers/openib/newer_verbs.h"
#include "providers/openib/settings.h"

namespace dapl::openib {
namespace {

/// Like 0002:c903:0001:02ab.
template <size_t size>
std::string in_groups(const std::array<uint8_t, size>& bytes) {
    std::string text;
    for (size_t at = 0; at < size; at += 2) {
        std::array<char, 6> group{};
        std::snprintf(group.data(), group.size(), at == 0 ? "%02x%02x" : ":%02x%02x", bytes[at], bytes[at + 1]);
        text += group.data();
    }
    return text;
}

const char* transport_of(const Port& port) {
    if (port.is_iwarp()) return "IWARP";
    return port.is_ethernet() ? "ROCE" : "IB";
}

DAT_IA_ATTR limits_of(const Port& port) {
    const ibv_device_attr& device = port.device();
    DAT_IA_ATTR limits{};
    std::snprintf(limits.adapter_name, sizeof limits.adapter_name, "%s", port.name());
    std::snprintf(limits.vendor_name, sizeof limits.vendor_name, "0x%06x", device.vendor_id);
    limits.hardware_version_major = device.hw_ver;
    char* rest = nullptr;
    limits.firmware_version_major = std::strtoul(device.fw_ver, &rest, 10);
    limits.firmware_version_minor = *rest == '.' ? std::strtoul(rest + 1, nullptr, 10) : 0;

    limits.max_eps = limits.max_ep_per_srq = device.max_qp;
    limits.max_dto_per_ep = static_cast<DAT_COUNT>(std::min<long>(device.max_qp_wr, setting("DAPL_WR_MAX", INT32_MAX)));
    limits.max_rdma_read_per_ep_in = limits.max_rdma_read_in = device.max_qp_rd_atom;
    limits.max_rdma_read_per_ep_out = limits.max_rdma_read_out = device.max_qp_init_rd_atom;
    limits.max_rdma_read_per_ep_in_guaranteed = limits.max_rdma_read_per_ep_out_guaranteed = DAT_TRUE;
    limits.max_evds = device.max_cq;
    limits.max_evd_qlen = device.max_cqe;
    limits.max_iov_segments_per_dto = limits.max_iov_segments_per_rdma_write = device.max_sge;
    limits.max_iov_segments_per_rdma_read =
        device.max_sge_rd > 0 ? std::min(device.max_sge_rd, device.max_sge) : device.max_sge;
    limits.max_lmrs = device.max_mr;
    limits.max_lmr_block_size = static_cast<DAT_SEG_LENGTH>(std::min<uint64_t>(device.max_mr_size, UINT32_MAX));
    limits.max_lmr_virtual_address = limits.max_rmr_target_address = UINT64_MAX;
    limits.max_pzs = device.max_pd;
    limits.max_message_size = limits.max_rdma_size = port.attributes().max_msg_sz;
    limits.max_srqs = device.max_srq;
    limits.max_recv_per_srq = device.max_srq_wr;
    // Soft-iWARP takes any base address for a region, and ignores it.
    limits.zb_supported = has_reg_mr_iova() && !port.is_soft_iwarp() ? DAT_TRUE : DAT_FALSE;
    return limits;
}

}  // namespace

transport::Capabilities capabilities_of(const Port& port, const char* manager_name) {
    const ibv_device_attr& device = port.device();
    transport::Capabilities capabilities;
    capabilities.limits = limits_of(port);
    capabilities.max_srq_sge = device.max_srq_sge;
    capabilities.srq_resize = (device.device_cap_flags & IBV_DEVICE_SRQ_RESIZE) != 0;
    capabilities.mtu = 128U << port.mtu();
    capabilities.datagrams = port.abilities().creates_address_handles;
    capabilities.immediate_data = !port.is_soft_iwarp();
    capabilities.read_sink_needs_remote_write = port.is_iwarp();
    capabilities.solicited_events = port.abilities().arms_for_solicited;
    capabilities.atomics = device.atomic_cap != IBV_ATOMIC_NONE;
    if (port.abilities().allocates_mws) {
        capabilities.type1_mws = (device.device_cap_flags & IBV_DEVICE_MEM_WINDOW) != 0;
        capabilities.type2_mws = (device.device_cap_flags & type_2_windows) != 0;
        capabilities.limits.max_rmrs = device.max_mw;
    }
    capabilities.named = {
        {"DAT_IB_PROVIDER_NAME", manager_name},
        {"DAT_IB_TRANSPORT_TYPE", transport_of(port)},
        {"DAT_IB_NODE_GUID", in_groups(std::bit_cast<std::array<uint8_t, 8>>(device.node_guid))},
        {"DAT_IB_GID", in_groups(port.gids().preferred())},
        {"DAT_IB_PORT_STATUS", "ACTIVE"},
        {"DAT_IB_PORT_NUMBER", std::to_string(port.number())},
    };
    return capabilities;
}

}  // namespace dapl::openib
