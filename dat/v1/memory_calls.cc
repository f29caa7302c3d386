// LMRs and RMRs. DAT 1.2 has only virtual addresses.
#include "dat/common/for_version1.h"
#include "dat/v1/translation.h"

namespace dat::v1_calls {

using v1::result_of;

DAT_V1_CALL(lmr_create, DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region, DAT_VLEN length,
            DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
            DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_length, DAT_VADDR* registered_address) {
    return result_of(
        v1::without_argument(7, dat_lmr_create(ia, type, region, length, pz, privileges, DAT_VA_TYPE_VA, lmr,
                                               lmr_context, rmr_context, registered_length, registered_address)));
}

DAT_V1_CALL(lmr_query, DAT_LMR_HANDLE lmr, unsigned /*mask*/, v1::DAT_LMR_PARAM* param) {
    return v1::translate_query(dat_lmr_query, lmr, param, [](const DAT_LMR_PARAM& from) {
        return v1::DAT_LMR_PARAM{from.ia_handle,       from.mem_type,          from.region_desc, from.length,
                                 from.pz_handle,       from.mem_priv,          from.lmr_context, from.rmr_context,
                                 from.registered_size, from.registered_address};
    });
}

DAT_V1_CALL(rmr_query, DAT_RMR_HANDLE rmr, unsigned /*mask*/, v1::DAT_RMR_PARAM* param) {
    return v1::translate_query(dat_rmr_query, rmr, param, [](const DAT_RMR_PARAM& from) {
        const DAT_LMR_TRIPLET& range = from.lmr_triplet;
        return v1::DAT_RMR_PARAM{from.ia_handle,
                                 from.pz_handle,
                                 {range.lmr_context, 0, range.virtual_address, range.segment_length},
                                 from.mem_priv,
                                 from.rmr_context};
    });
}

DAT_V1_CALL(rmr_bind, DAT_RMR_HANDLE rmr, const v1::DAT_LMR_TRIPLET* range, DAT_MEM_PRIV_FLAGS privileges,
            DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* rmr_context) {
    if (range == nullptr) return result_of(invalid_argument(2));
    if (!v1::fits(range->segment_length)) return v1::too_long;
    const DAT_LMR_TRIPLET translated{range->virtual_address, static_cast<DAT_SEG_LENGTH>(range->segment_length),
                                     range->lmr_context};
    const DAT_RETURN result =
        dat_rmr_bind(rmr, lmr_of_the_range(), &translated, privileges, DAT_VA_TYPE_VA, ep, cookie, flags, rmr_context);
    return result_of(v1::without_argument(2, v1::without_argument(5, result)));
}

}  // namespace dat::v1_calls
