// The calls whose arguments are the same in both versions, so that only the result is translated.
#include "dat/v1/translation.h"

namespace dat::v1_calls {

using v1::result_of;

DAT_V1_CALL(ia_close, DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) { return result_of(dat_ia_close(ia, flags)); }

DAT_V1_CALL(set_consumer_context, DAT_HANDLE handle, DAT_CONTEXT context) {
    return result_of(dat_set_consumer_context(handle, context));
}

DAT_V1_CALL(get_consumer_context, DAT_HANDLE handle, DAT_CONTEXT* context) {
    return result_of(dat_get_consumer_context(handle, context));
}

DAT_V1_CALL(get_handle_type, DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
    return result_of(dat_get_handle_type(handle, type));
}

DAT_V1_CALL(pz_create, DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) { return result_of(dat_pz_create(ia, pz)); }

DAT_V1_CALL(pz_query, DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param) {
    return result_of(dat_pz_query(pz, mask, param));
}

DAT_V1_CALL(pz_free, DAT_PZ_HANDLE pz) { return result_of(dat_pz_free(pz)); }

DAT_V1_CALL(lmr_free, DAT_LMR_HANDLE lmr) { return result_of(dat_lmr_free(lmr)); }

DAT_V1_CALL(rmr_create, DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) { return result_of(dat_rmr_create(pz, rmr)); }

DAT_V1_CALL(rmr_free, DAT_RMR_HANDLE rmr) { return result_of(dat_rmr_free(rmr)); }

DAT_V1_CALL(evd_create, DAT_IA_HANDLE ia, DAT_COUNT length, DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags,
            DAT_EVD_HANDLE* evd) {
    return result_of(dat_evd_create(ia, length, cno, flags, evd));
}

DAT_V1_CALL(evd_query, DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param) {
    return result_of(dat_evd_query(evd, mask, param));
}

DAT_V1_CALL(evd_modify_cno, DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno) { return result_of(dat_evd_modify_cno(evd, cno)); }

DAT_V1_CALL(evd_enable, DAT_EVD_HANDLE evd) { return result_of(dat_evd_enable(evd)); }

DAT_V1_CALL(evd_disable, DAT_EVD_HANDLE evd) { return result_of(dat_evd_disable(evd)); }

DAT_V1_CALL(evd_set_unwaitable, DAT_EVD_HANDLE evd) { return result_of(dat_evd_set_unwaitable(evd)); }

DAT_V1_CALL(evd_clear_unwaitable, DAT_EVD_HANDLE evd) { return result_of(dat_evd_clear_unwaitable(evd)); }

DAT_V1_CALL(evd_resize, DAT_EVD_HANDLE evd, DAT_COUNT length) { return result_of(dat_evd_resize(evd, length)); }

DAT_V1_CALL(evd_free, DAT_EVD_HANDLE evd) { return result_of(dat_evd_free(evd)); }

DAT_V1_CALL(cno_create, DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno) {
    return result_of(dat_cno_create(ia, agent, cno));
}

DAT_V1_CALL(cno_modify_agent, DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent) {
    return result_of(dat_cno_modify_agent(cno, agent));
}

DAT_V1_CALL(cno_wait, DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
    return result_of(dat_cno_wait(cno, timeout, evd));
}

DAT_V1_CALL(cno_free, DAT_CNO_HANDLE cno) { return result_of(dat_cno_free(cno)); }

DAT_V1_CALL(psp_create, DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
            DAT_PSP_HANDLE* psp) {
    return result_of(dat_psp_create(ia, qualifier, evd, flags, psp));
}

DAT_V1_CALL(psp_create_any, DAT_IA_HANDLE ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
            DAT_PSP_HANDLE* psp) {
    return result_of(dat_psp_create_any(ia, qualifier, evd, flags, psp));
}

DAT_V1_CALL(psp_query, DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param) {
    return result_of(dat_psp_query(psp, mask, param));
}

DAT_V1_CALL(psp_free, DAT_PSP_HANDLE psp) { return result_of(dat_psp_free(psp)); }

DAT_V1_CALL(rsp_create, DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
            DAT_RSP_HANDLE* rsp) {
    return result_of(dat_rsp_create(ia, qualifier, ep, evd, rsp));
}

DAT_V1_CALL(rsp_query, DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param) {
    return result_of(dat_rsp_query(rsp, mask, param));
}

DAT_V1_CALL(rsp_free, DAT_RSP_HANDLE rsp) { return result_of(dat_rsp_free(rsp)); }

DAT_V1_CALL(cr_query, DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param) {
    return result_of(dat_cr_query(cr, mask, param));
}

DAT_V1_CALL(cr_accept, DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT private_size, DAT_PVOID private_data) {
    return result_of(dat_cr_accept(cr, ep, private_size, private_data));
}

DAT_V1_CALL(cr_handoff, DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier) { return result_of(dat_cr_handoff(cr, qualifier)); }

DAT_V1_CALL(ep_get_status, DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle, DAT_BOOLEAN* request_idle) {
    return result_of(dat_ep_get_status(ep, state, recv_idle, request_idle));
}

DAT_V1_CALL(ep_recv_query, DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span) {
    return result_of(dat_ep_recv_query(ep, buffers, span));
}

DAT_V1_CALL(ep_set_watermark, DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard) {
    return result_of(dat_ep_set_watermark(ep, soft, hard));
}

DAT_V1_CALL(ep_connect, DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
            DAT_COUNT private_size, DAT_PVOID private_data, DAT_QOS qos, DAT_CONNECT_FLAGS flags) {
    return result_of(dat_ep_connect(ep, address, qualifier, timeout, private_size, private_data, qos, flags));
}

DAT_V1_CALL(ep_dup_connect, DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout, DAT_COUNT private_size,
            DAT_PVOID private_data, DAT_QOS qos) {
    return result_of(dat_ep_dup_connect(ep, connected_ep, timeout, private_size, private_data, qos));
}

DAT_V1_CALL(ep_disconnect, DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) { return result_of(dat_ep_disconnect(ep, flags)); }

DAT_V1_CALL(ep_reset, DAT_EP_HANDLE ep) { return result_of(dat_ep_reset(ep)); }

DAT_V1_CALL(ep_free, DAT_EP_HANDLE ep) { return result_of(dat_ep_free(ep)); }

DAT_V1_CALL(srq_create, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attr, DAT_SRQ_HANDLE* srq) {
    return result_of(dat_srq_create(ia, pz, attr, srq));
}

DAT_V1_CALL(srq_resize, DAT_SRQ_HANDLE srq, DAT_COUNT length) { return result_of(dat_srq_resize(srq, length)); }

DAT_V1_CALL(srq_set_lw, DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark) {
    return result_of(dat_srq_set_lw(srq, low_watermark));
}

DAT_V1_CALL(srq_free, DAT_SRQ_HANDLE srq) { return result_of(dat_srq_free(srq)); }

}  // namespace dat::v1_calls
