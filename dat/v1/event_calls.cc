// Events, which are shorter in DAT 1.2 and have a wider length.
#include "dat/v1/translation.h"

namespace dat::v1_calls {

using v1::result_of;

namespace {

void translate(const DAT_EVENT& event, v1::DAT_EVENT& translated) {
    translated.event_number = event.event_number;
    translated.evd_handle = event.evd_handle;
    const DAT_EVENT_DATA& from = event.event_data;
    v1::DAT_EVENT_DATA& to = translated.event_data;
    if (event.event_number == DAT_DTO_COMPLETION_EVENT) {
        const auto& done = from.dto_completion_event_data;
        to.dto_completion_event_data = {done.ep_handle, done.user_cookie, done.status, done.transfered_length};
    } else if (event.event_number == DAT_RMR_BIND_COMPLETION_EVENT) {
        to.rmr_completion_event_data = from.rmr_completion_event_data;
    } else if (event.event_number == DAT_CONNECTION_REQUEST_EVENT) {
        const auto& request = from.cr_arrival_event_data;
        to.cr_arrival_event_data = {request.sp_handle, request.local_ia_address_ptr, request.conn_qual,
                                    request.cr_handle};
    } else if (event.event_number < DAT_ASYNC_ERROR_EVD_OVERFLOW) {
        to.connect_event_data = from.connect_event_data;
    } else if (event.event_number < DAT_SOFTWARE_EVENT) {
        to.asynch_error_event_data = from.asynch_error_event_data;
    } else {
        to.software_event_data = from.software_event_data;
    }
}

/// A null event stays null, for the provider to refuse before it takes anything.
template <class Take>
DAT_RETURN take_event(v1::DAT_EVENT* event, Take take) {
    DAT_EVENT taken;
    const DAT_RETURN result = take(event != nullptr ? &taken : nullptr);
    if (result == DAT_SUCCESS && event != nullptr) translate(taken, *event);
    return result_of(result);
}

}  // namespace

DAT_V1_CALL(evd_wait, DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold, v1::DAT_EVENT* event,
            DAT_COUNT* remaining) {
    return take_event(event, [&](DAT_EVENT* taken) { return dat_evd_wait(evd, timeout, threshold, taken, remaining); });
}

DAT_V1_CALL(evd_dequeue, DAT_EVD_HANDLE evd, v1::DAT_EVENT* event) {
    return take_event(event, [&](DAT_EVENT* taken) { return dat_evd_dequeue(evd, taken); });
}

DAT_V1_CALL(evd_post_se, DAT_EVD_HANDLE evd, const v1::DAT_EVENT* event) {
    if (event == nullptr) return result_of(dat_evd_post_se(evd, nullptr));
    DAT_EVENT translated{};
    translated.event_number = event->event_number;
    translated.event_data.software_event_data = event->event_data.software_event_data;
    return result_of(dat_evd_post_se(evd, &translated));
}

DAT_V1_CALL(cno_query, DAT_CNO_HANDLE cno, unsigned /*mask*/, v1::DAT_CNO_PARAM* param) {
    return v1::translate_query(dat_cno_query, cno, param, [](const DAT_CNO_PARAM& from) {
        return v1::DAT_CNO_PARAM{
            from.ia_handle, from.proxy_type == DAT_PROXY_TYPE_AGENT ? from.proxy.agent : DAT_OS_WAIT_PROXY_AGENT_NULL};
    });
}

}  // namespace dat::v1_calls
