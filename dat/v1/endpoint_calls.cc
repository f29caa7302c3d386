// Endpoints, shared receive queues and connection requests.
#include <tuple>

#include "dat/v1/translation.h"

namespace dat::v1_calls {

using v1::result_of;

namespace {

constexpr DAT_EP_PARAM_MASK all_fields = 0x7FFFF7FF;
/// DAT 2.0 put its new field before these, which moved them up one.
constexpr DAT_EP_PARAM_MASK moved_fields = 0x7FC;

/// Either way. The caller has seen that the lengths fit.
template <class To, class From>
To translate(const From& from) {
    To to{};
    const auto fields = [](auto& attr) {
        return std::tie(attr.service_type, attr.max_message_size, attr.max_rdma_size, attr.qos,
                        attr.recv_completion_flags, attr.request_completion_flags, attr.max_recv_dtos,
                        attr.max_request_dtos, attr.max_recv_iov, attr.max_request_iov, attr.max_rdma_read_in,
                        attr.max_rdma_read_out, attr.srq_soft_hw, attr.max_rdma_read_iov, attr.max_rdma_write_iov,
                        attr.ep_transport_specific_count, attr.ep_transport_specific, attr.ep_provider_specific_count,
                        attr.ep_provider_specific);
    };
    fields(to) = fields(from);
    return to;
}

/// Either way. The field that only DAT 2.0 has stays empty.
template <class To, class From>
To translate_param(const From& from) {
    To to{};
    const auto fields = [](auto& param) {
        return std::tie(param.ia_handle, param.ep_state, param.local_ia_address_ptr, param.local_port_qual,
                        param.remote_ia_address_ptr, param.remote_port_qual, param.pz_handle, param.recv_evd_handle,
                        param.request_evd_handle, param.connect_evd_handle, param.srq_handle);
    };
    fields(to) = fields(from);
    to.ep_attr = translate<decltype(to.ep_attr)>(from.ep_attr);
    return to;
}

/// `position` is that of the attributes among the arguments.
template <class Create>
DAT_RETURN create(const v1::DAT_EP_ATTR* attributes, int position, Create create_with) {
    if (attributes == nullptr) return result_of(create_with(nullptr));
    if (!v1::fits(attributes->max_message_size) || !v1::fits(attributes->max_rdma_size))
        return result_of(invalid_argument(position));
    const auto translated = translate<DAT_EP_ATTR>(*attributes);
    return result_of(create_with(&translated));
}

}  // namespace

DAT_V1_CALL(ep_create, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
            DAT_EVD_HANDLE connect_evd, const v1::DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep) {
    return create(attr, 6, [&](const DAT_EP_ATTR* translated) {
        return dat_ep_create(ia, pz, recv_evd, request_evd, connect_evd, translated, ep);
    });
}

DAT_V1_CALL(ep_create_with_srq, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
            DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq, const v1::DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep) {
    return create(attr, 7, [&](const DAT_EP_ATTR* translated) {
        return dat_ep_create_with_srq(ia, pz, recv_evd, request_evd, connect_evd, srq, translated, ep);
    });
}

DAT_V1_CALL(ep_query, DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK /*mask*/, v1::DAT_EP_PARAM* param) {
    return v1::translate_query(dat_ep_query, ep, param, translate_param<v1::DAT_EP_PARAM, DAT_EP_PARAM>);
}

DAT_V1_CALL(ep_modify, DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const v1::DAT_EP_PARAM* param) {
    if (param == nullptr) return result_of(invalid_argument(3));
    const v1::DAT_EP_PARAM& from = *param;
    if ((mask & DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE) != 0 && !v1::fits(from.ep_attr.max_message_size))
        return result_of(invalid_argument(3));
    mask &= all_fields & ~(v1::fits(from.ep_attr.max_rdma_size) ? 0 : DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE);
    const auto translated = translate_param<DAT_EP_PARAM>(from);
    return result_of(dat_ep_modify(ep, (mask & ~moved_fields) | (mask & moved_fields) << 1, &translated));
}

DAT_V1_CALL(srq_query, DAT_SRQ_HANDLE srq, unsigned /*mask*/, v1::DAT_SRQ_PARAM* param) {
    return v1::translate_query(dat_srq_query, srq, param, [](const DAT_SRQ_PARAM& from) {
        const auto state =
            from.srq_state == DAT_SRQ_STATE_OPERATIONAL ? v1::DAT_SRQ_STATE_OPERATIONAL : v1::DAT_SRQ_STATE_ERROR;
        return v1::DAT_SRQ_PARAM{from.ia_handle,           state,
                                 from.pz_handle,           from.max_recv_dtos,
                                 from.max_recv_iov,        from.low_watermark,
                                 from.available_dto_count, from.outstanding_dto_count};
    });
}

DAT_V1_CALL(cr_reject, DAT_CR_HANDLE cr) { return result_of(dat_cr_reject(cr, 0, nullptr)); }

}  // namespace dat::v1_calls
