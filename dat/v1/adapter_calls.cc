// The registry, and the attributes of an adapter.
#include <cstring>
#include <tuple>

#include "dat/common/for_version1.h"
#include "dat/v1/translation.h"

namespace dat::v1_calls {

using v1::result_of;

namespace {

constexpr DAT_IA_ATTR_MASK all_adapter_fields = 0x7FFFFFFFF;
constexpr DAT_PROVIDER_ATTR_MASK all_provider_fields = 0x3FFFFFF;

v1::DAT_IA_ATTR translate(const DAT_IA_ATTR& from) {
    v1::DAT_IA_ATTR to{};
    const auto fields = [](auto& attr) {
        return std::tie(attr.hardware_version_major, attr.hardware_version_minor, attr.firmware_version_major,
                        attr.firmware_version_minor, attr.ia_address_ptr, attr.max_eps, attr.max_dto_per_ep,
                        attr.max_rdma_read_per_ep_in, attr.max_rdma_read_per_ep_out, attr.max_evds, attr.max_evd_qlen,
                        attr.max_iov_segments_per_dto, attr.max_lmrs, attr.max_lmr_block_size,
                        attr.max_lmr_virtual_address, attr.max_pzs, attr.max_message_size, attr.max_rdma_size,
                        attr.max_rmrs, attr.max_rmr_target_address, attr.max_srqs, attr.max_ep_per_srq,
                        attr.max_recv_per_srq, attr.max_iov_segments_per_rdma_read,
                        attr.max_iov_segments_per_rdma_write, attr.max_rdma_read_in, attr.max_rdma_read_out,
                        attr.max_rdma_read_per_ep_in_guaranteed, attr.max_rdma_read_per_ep_out_guaranteed,
                        attr.num_transport_attr, attr.transport_attr, attr.num_vendor_attr, attr.vendor_attr);
    };
    fields(to) = fields(from);
    std::memcpy(to.adapter_name, from.adapter_name, sizeof to.adapter_name);
    std::memcpy(to.vendor_name, from.vendor_name, sizeof to.vendor_name);
    return to;
}

v1::DAT_PROVIDER_ATTR translate(const DAT_PROVIDER_ATTR& from) {
    v1::DAT_PROVIDER_ATTR to{};
    const auto fields = [](auto& attr) {
        return std::tie(attr.provider_version_major, attr.provider_version_minor, attr.lmr_mem_types_supported,
                        attr.iov_ownership_on_return, attr.dat_qos_supported, attr.is_thread_safe,
                        attr.max_private_data_size, attr.supports_multipath, attr.ep_creator,
                        attr.optimal_buffer_alignment, attr.srq_supported, attr.srq_watermarks_supported,
                        attr.srq_ep_pz_difference_supported, attr.srq_info_supported, attr.ep_recv_info_supported,
                        attr.lmr_sync_req, attr.dto_async_return_guaranteed, attr.rdma_write_for_rdma_read_req,
                        attr.num_provider_specific_attr, attr.provider_specific_attr);
    };
    fields(to) = fields(from);
    to.dapl_version_major = 1;
    to.dapl_version_minor = 2;
    to.completion_flags_supported =
        static_cast<DAT_COMPLETION_FLAGS>(from.completion_flags_supported & ~DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG);
    to.pz_support = from.pz_support == DAT_PZ_UNIQUE ? v1::DAT_PZ_UNIQUE : v1::DAT_PZ_SHAREABLE;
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
