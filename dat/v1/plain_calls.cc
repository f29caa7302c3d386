// The calls whose arguments are the same in both versions, so that only the result is translated.
#include "dat/common/same_parameters.h"
#include "dat/v1/translation.h"

/// Defines the dat_NAME of DAT 1.2, which has `count` parameters.
#define PASS_ON(name, count) \
    DAT_V1_CALL(name, DAT_PARAMETERS(::dat_##name, count)) { return v1::result_of(dat_##name(DAT_ARGUMENTS(count))); }

namespace dat::v1_calls {

PASS_ON(ia_close, 2)
PASS_ON(set_consumer_context, 2)
PASS_ON(get_consumer_context, 2)
PASS_ON(get_handle_type, 2)
PASS_ON(pz_create, 2)
PASS_ON(pz_query, 3)
PASS_ON(pz_free, 1)
PASS_ON(lmr_free, 1)
PASS_ON(rmr_create, 2)
PASS_ON(rmr_free, 1)
PASS_ON(evd_create, 5)
PASS_ON(evd_query, 3)
PASS_ON(evd_modify_cno, 2)
PASS_ON(evd_enable, 1)
PASS_ON(evd_disable, 1)
PASS_ON(evd_set_unwaitable, 1)
PASS_ON(evd_clear_unwaitable, 1)
PASS_ON(evd_resize, 2)
PASS_ON(evd_free, 1)
PASS_ON(cno_create, 3)
PASS_ON(cno_modify_agent, 2)
PASS_ON(cno_wait, 3)
PASS_ON(cno_free, 1)
PASS_ON(psp_create, 5)
PASS_ON(psp_create_any, 5)
PASS_ON(psp_query, 3)
PASS_ON(psp_free, 1)
PASS_ON(rsp_create, 5)
PASS_ON(rsp_query, 3)
PASS_ON(rsp_free, 1)
PASS_ON(cr_query, 3)
PASS_ON(cr_accept, 4)
PASS_ON(cr_handoff, 2)
PASS_ON(ep_get_status, 4)
PASS_ON(ep_recv_query, 3)
PASS_ON(ep_set_watermark, 3)
PASS_ON(ep_connect, 8)
PASS_ON(ep_dup_connect, 6)
PASS_ON(ep_disconnect, 2)
PASS_ON(ep_reset, 1)
PASS_ON(ep_free, 1)
PASS_ON(srq_create, 4)
PASS_ON(srq_resize, 2)
PASS_ON(srq_set_lw, 2)
PASS_ON(srq_free, 1)

}  // namespace dat::v1_calls
