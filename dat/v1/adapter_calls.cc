// The registry, and the attributes of an adapter.
#include <cstring>

#include "dat/common/for_version1.h"
#include "dat/v1/translation.h"

namespace dat::v1_calls {

using v1::result_of;

namespace {

constexpr DAT_IA_ATTR_MASK all_adapter_fields = 0x7FFFFFFFF;
constexpr DAT_PROVIDER_ATTR_MASK all_provider_fields = 0x3FFFFFF;

v1::DAT_IA_ATTR translate(const DAT_IA_ATTR& from) {
    v1::DAT_IA_ATTR to{{},
                       {},
                       from.hardware_version_major,
                       from.hardware_version_minor,
                       from.firmware_version_major,
                       from.firmware_version_minor,
                       from.ia_address_ptr,
                       from.max_eps,
                       from.max_dto_per_ep,
                       from.max_rdma_read_per_ep_in,
                       from.max_rdma_read_per_ep_out,
                       from.max_evds,
                       from.max_evd_qlen,
                       from.max_iov_segments_per_dto,
                       from.max_lmrs,
                       from.max_lmr_block_size,
                       from.max_lmr_virtual_address,
                       from.max_pzs,
                       from.max_message_size,
                       from.max_rdma_size,
                       from.max_rmrs,
                       from.max_rmr_target_address,
                       from.max_srqs,
                       from.max_ep_per_srq,
                       from.max_recv_per_srq,
                       from.max_iov_segments_per_rdma_read,
                       from.max_iov_segments_per_rdma_write,
                       from.max_rdma_read_in,
                       from.max_rdma_read_out,
                       from.max_rdma_read_per_ep_in_guaranteed,
                       from.max_rdma_read_per_ep_out_guaranteed,
                       from.num_transport_attr,
                       from.transport_attr,
                       from.num_vendor_attr,
                       from.vendor_attr};
    std::memcpy(to.adapter_name, from.adapter_name, sizeof to.adapter_name);
    std::memcpy(to.vendor_name, from.vendor_name, sizeof to.vendor_name);
    return to;
}

v1::DAT_PROVIDER_ATTR translate(const DAT_PROVIDER_ATTR& from) {
    const auto flags =
        static_cast<DAT_COMPLETION_FLAGS>(from.completion_flags_supported & ~DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG);
    v1::DAT_PROVIDER_ATTR to{{},
                             from.provider_version_major,
                             from.provider_version_minor,
                             1,
                             2,
                             from.lmr_mem_types_supported,
                             from.iov_ownership_on_return,
                             from.dat_qos_supported,
                             flags,
                             from.is_thread_safe,
                             from.max_private_data_size,
                             from.supports_multipath,
                             from.ep_creator,
                             from.pz_support == DAT_PZ_UNIQUE ? v1::DAT_PZ_UNIQUE : v1::DAT_PZ_SHAREABLE,
                             from.optimal_buffer_alignment,
                             {},
                             from.srq_supported,
                             from.srq_watermarks_supported,
                             from.srq_ep_pz_difference_supported,
                             from.srq_info_supported,
                             from.ep_recv_info_supported,
                             from.lmr_sync_req,
                             from.dto_async_return_guaranteed,
                             from.rdma_write_for_rdma_read_req,
                             from.num_provider_specific_attr,
                             from.provider_specific_attr};
    std::memcpy(to.provider_name, from.provider_name, sizeof to.provider_name);
    std::memcpy(to.evd_stream_merging_supported, from.evd_stream_merging_supported,
                sizeof to.evd_stream_merging_supported);
    return to;
}

}  // namespace

DAT_V1_CALL(registry_list_providers, DAT_COUNT room, DAT_COUNT* count, DAT_PROVIDER_INFO* list[]) {
    return result_of(dapl_list_providers(1, room, count, list));
}

// The reference's providers do not ask for a version of the next three, so in a 1.2 program they get these.

DAT_V1_CALL(registry_add_provider, const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    return result_of(dapl_add_provider_for_version1(provider, info));
}

DAT_V1_CALL(registry_remove_provider, const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
    return result_of(dat_registry_remove_provider(provider, info));
}

DAT_V1_EXPORT(dats_get_ia_handle, DAT_IA_HANDLE handle, DAT_IA_HANDLE* other) {
    return result_of(dats_get_ia_handle(handle, other));
}

DAT_V1_CALL(strerror, DAT_RETURN result, const char** type, const char** subtype) {
    return result_of(dat_strerror(v1::in_version2(result), type, subtype));
}

DAT_V1_CALL(ia_openv, DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
            DAT_UINT32 major_version, DAT_UINT32 minor_version, DAT_BOOLEAN thread_safe) {
    if (major_version != 1) return result_of(error(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND));
    return result_of(dat_ia_openv(name, async_length, async_evd, ia, major_version, minor_version, thread_safe));
}

DAT_V1_CALL(ia_query, DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask, v1::DAT_IA_ATTR* ia_attr,
            DAT_PROVIDER_ATTR_MASK provider_mask, v1::DAT_PROVIDER_ATTR* provider_attr) {
    if ((ia_mask & ~all_adapter_fields) != 0) return result_of(invalid_argument(3));
    const bool wants_provider = (provider_mask & all_provider_fields) != 0;
    DAT_IA_ATTR adapter{};
    DAT_PROVIDER_ATTR provider{};
    const DAT_RETURN result =
        dat_ia_query(ia, async_evd, ia_mask != 0 ? DAT_IA_FIELD_ALL : 0, ia_attr != nullptr ? &adapter : nullptr,
                     wants_provider ? DAT_PROVIDER_FIELD_ALL : 0, provider_attr != nullptr ? &provider : nullptr);
    if (result != DAT_SUCCESS) return result_of(result);
    if (ia_mask != 0) *ia_attr = translate(adapter);
    if (wants_provider) *provider_attr = translate(provider);
    return DAT_SUCCESS;
}

}  // namespace dat::v1_calls
