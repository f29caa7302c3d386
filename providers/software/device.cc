#include "providers/software/device.h"

#include <cstring>

#include "providers/software/datagram_queue_pair.h"

namespace dapl::software {

Device::Device(transport::Host& host) : host_{host} {
    constexpr DAT_COUNT many = 1 << 20;
    DAT_IA_ATTR& limits = capabilities_.limits;
    std::strcpy(limits.vendor_name, "dapl-ng");
    limits.max_eps = limits.max_ep_per_srq = limits.max_evds = limits.max_pzs = limits.max_srqs = many;
    limits.max_evd_qlen = limits.max_lmrs = limits.max_rmrs = many;
    limits.max_dto_per_ep = limits.max_recv_per_srq = 1 << 16;
    limits.max_rdma_read_per_ep_in = limits.max_rdma_read_per_ep_out = 256;
    limits.max_rdma_read_in = limits.max_rdma_read_out = many;
    limits.max_rdma_read_per_ep_in_guaranteed = limits.max_rdma_read_per_ep_out_guaranteed = limits.zb_supported =
        DAT_TRUE;
    limits.max_iov_segments_per_dto = limits.max_iov_segments_per_rdma_read = limits.max_iov_segments_per_rdma_write =
        max_segments;
    limits.max_lmr_block_size = UINT32_MAX;
    limits.max_lmr_virtual_address = limits.max_rmr_target_address = UINT64_MAX;
    limits.max_message_size = limits.max_rdma_size = 1U << 31;

    capabilities_.max_srq_sge = max_segments;
    capabilities_.request_private_data = capabilities_.reply_private_data = capabilities_.reject_private_data =
        transport::PrivateData::capacity;
    capabilities_.mtu = datagram_mtu;
    capabilities_.atomics = capabilities_.immediate_data = capabilities_.datagrams = true;
    capabilities_.type1_mws = capabilities_.type2_mws = true;
}

Status Device::alloc_pd(std::unique_ptr<transport::Pd>& pd) {
    pd = std::make_unique<Pd>(host_, keys(), ++last_pd_);
    return Status::ok();
}

}  // namespace dapl::software
