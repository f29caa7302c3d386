#include "dapl/adapter/attributes.h"

#include <cstring>

namespace dapl {

Attributes::Attributes(const transport::Capabilities& capabilities, const DAT_PROVIDER_INFO& info)
    : address_{capabilities.address}, mtu_{std::to_string(capabilities.mtu)}, adapter_{capabilities.limits} {
    adapter_.ia_address_ptr = address();
    // Consumers take this as permission to write with immediate data.
    if (capabilities.immediate_data) {
        adapter_.extension_supported = DAT_EXTENSION_IB;
        adapter_.extension_version = DAT_IB_EXTENSION_VERSION;
    }

    std::memcpy(provider_.provider_name, info.ia_name, sizeof info.ia_name);
    provider_.provider_version_major = 2;
    // The reference's registry finds the line to release by these three.
    provider_.dapl_version_major = info.dapl_version_major;
    provider_.dapl_version_minor = info.dapl_version_minor;
    provider_.is_thread_safe = info.is_thread_safe;

    provider_.lmr_mem_types_supported = static_cast<DAT_MEM_TYPE>(DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL);
    provider_.iov_ownership_on_return = DAT_IOV_CONSUMER;
    provider_.completion_flags_supported = static_cast<DAT_COMPLETION_FLAGS>(
        DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG |
        DAT_COMPLETION_EVD_THRESHOLD_FLAG | (capabilities.solicited_events ? DAT_COMPLETION_SOLICITED_WAIT_FLAG : 0));
    provider_.rdma_write_for_rdma_read_req = capabilities.read_sink_needs_remote_write ? DAT_TRUE : DAT_FALSE;
    provider_.max_private_data_size = static_cast<DAT_COUNT>(capabilities.request_private_data);
    provider_.ep_creator = DAT_PSP_CREATES_EP_IFASKED;
    provider_.pz_support = DAT_PZ_UNIQUE;
    provider_.optimal_buffer_alignment = DAT_OPTIMAL_ALIGNMENT;
    for (auto& row : provider_.evd_stream_merging_supported) std::fill(std::begin(row), std::end(row), DAT_TRUE);
    if (capabilities.limits.max_srqs > 0) {
        provider_.srq_supported = provider_.srq_ep_pz_difference_supported = DAT_TRUE;
        provider_.srq_watermarks_supported = 0x111;  // low, soft high and hard high
        provider_.srq_info_supported = 0x11;         // available and outstanding
    }
    provider_.ep_recv_info_supported = 0x11;  // buffers and span
    provider_.rmr_scope_supported = capabilities.type1_mws ? DAT_RMR_SCOPE_PZ : DAT_RMR_SCOPE_EP;
    if (capabilities.type1_mws && capabilities.type2_mws) provider_.rmr_scope_supported = DAT_RMR_SCOPE_ANY;

    name_features(capabilities);
    provider_.num_provider_specific_attr = static_cast<DAT_COUNT>(named_.size());
    provider_.provider_specific_attr = named_.data();
}

void Attributes::name_features(const transport::Capabilities& capabilities) {
    for (const auto& [name, value] : capabilities.named) named_.push_back({name.c_str(), value.c_str()});
    named_.push_back({"DAT_IB_DEVICE_NAME", adapter_.adapter_name});
    named_.push_back({"DAT_IB_CONNECTIVITY_MODE", "DIRECT"});
    named_.push_back({"DAT_IB_TRANSPORT_MTU", mtu_.c_str()});

    // An absent feature is left out, since some consumers look only at the name.
    const auto offer = [&](const char* name, bool is_present) {
        if (is_present) named_.push_back({name, "TRUE"});
    };
    offer("DAT_IB_RDMA_READ", true);
    offer("DAT_IB_SRQ_RESIZE", capabilities.limits.max_srqs > 0 && capabilities.srq_resize);
    offer("DAT_EXTENSION_INTERFACE", capabilities.immediate_data);
    offer(DAT_IB_ATTR_FETCH_AND_ADD, capabilities.atomics);
    offer(DAT_IB_ATTR_CMP_AND_SWAP, capabilities.atomics);
    offer(DAT_IB_ATTR_IMMED_DATA, capabilities.immediate_data);
    offer(DAT_IB_ATTR_UD, capabilities.datagrams);
    offer(DAT_IB_ATTR_COUNTERS, true);
}

}  // namespace dapl
