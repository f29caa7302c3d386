#include "test/differential/transcript.h"

#include <unistd.h>

#include <cstdio>
#include <map>
#include <thread>

namespace test::differential {
namespace {

int transcript = -1;
std::string current_step;
std::map<const void*, std::string> names{{nullptr, "null"}};

void see_completion(const std::string& label, const DAT_EVENT& event) {
    const auto& data = event.event_data.dto_completion_event_data;
    see(label + "ep_handle", data.ep_handle);
    see(label + "user_cookie", static_cast<int64_t>(data.user_cookie.as_64));
    see(label + "status", data.status);
    // After other failures, the reference takes it from a field that verbs leaves undefined.
    if (data.status == DAT_DTO_SUCCESS || data.status == DAT_DTO_ERR_FLUSHED)
        see(label + "transfered_length", data.transfered_length);
    if (event.event_number == DAT_DTO_COMPLETION_EVENT || data.status != DAT_DTO_SUCCESS) return;

    see(label + "operation", data.operation);
    const DAT_IB_EXTENSION_EVENT_DATA extension = extension_of(event);
    see(label + "extension type", extension.type);
    see(label + "extension status", extension.status);
    if (extension.type == DAT_IB_RDMA_WRITE_IMMED_DATA) see(label + "immediate data", extension.val.immed.data);
}

}  // namespace

Case::Case(const char* name, Scope scope, void (*body)()) : name{name}, scope{scope}, body{body} {
    all().push_back(*this);
}

std::vector<Case>& Case::all() {
    static std::vector<Case> cases;
    return cases;
}

void open_transcript() {
    transcript = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

void step(const std::string& text) { current_step = text.empty() ? text : text + ": "; }

void see(std::string_view label, const std::string& value) {
    dprintf(transcript, "%s%s\t%s\n", current_step.c_str(), std::string{label}.c_str(), value.c_str());
}

void see(std::string_view label, int64_t value) { see(label, std::to_string(value)); }

void see(std::string_view label, const void* handle) {
    const auto found = names.find(handle);
    see(label, found != names.end() ? found->second : "an unknown pointer");
}

bool see_result(std::string_view label, DAT_RETURN result) {
    see(label, "result " + std::to_string(result));
    return result == DAT_SUCCESS;
}

void name(DAT_HANDLE handle, const std::string& text) {
    if (handle != nullptr) names[handle] = text;
}

void expect_a_hang() { alarm(2); }

void settle() { std::this_thread::sleep_for(std::chrono::milliseconds{100}); }

DAT_EVENT see_event(std::string_view label, DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout) {
    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    const DAT_RETURN result = dat_evd_wait(evd, timeout, 1, &event, &remaining);
    if (result == DAT_SUCCESS) {
        see_event(label, event);
        return event;
    }
    see_result(label, result);
    return {};
}

void see_event(std::string_view label, const DAT_EVENT& event) {
    // The case `fields_of_a_completion` shows the number of a failed one, and the operation of a plain one.
    const bool is_completion =
        event.event_number == DAT_DTO_COMPLETION_EVENT || int{event.event_number} == DAT_IB_DTO_EVENT;
    const bool has_failed = is_completion && event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS;
    see(label, has_failed ? "a failed completion" : "event " + std::to_string(event.event_number));
    const std::string field = std::string{label} + ' ';
    see(field + "evd_handle", event.evd_handle);
    const auto& [completion, bind, arrival, connection, error, software] =
        std::tie(event.event_data.dto_completion_event_data, event.event_data.rmr_completion_event_data,
                 event.event_data.cr_arrival_event_data, event.event_data.connect_event_data,
                 event.event_data.asynch_error_event_data, event.event_data.software_event_data);
    switch (static_cast<int>(event.event_number)) {
        case DAT_DTO_COMPLETION_EVENT:
        case DAT_IB_DTO_EVENT: return see_completion(field, event);
        case DAT_RMR_BIND_COMPLETION_EVENT: return see(field + "status", bind.status);
        case DAT_CONNECTION_REQUEST_EVENT:
        case DAT_IB_UD_CONNECTION_REQUEST_EVENT:
            see(field + "sp_handle", arrival.sp_handle.psp_handle);
            return see(field + "local address family", arrival.local_ia_address_ptr->sa_family != AF_UNSPEC);
        case DAT_SOFTWARE_EVENT: return see(field + "pointer", reinterpret_cast<intptr_t>(software.pointer));
        case DAT_ASYNC_ERROR_EVD_OVERFLOW:
        case DAT_ASYNC_ERROR_IA_CATASTROPHIC:
        case DAT_ASYNC_ERROR_EP_BROKEN:
        case DAT_ASYNC_ERROR_TIMED_OUT:
        case DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR: return see(field + "dat_handle", error.dat_handle);
        default: return see(field + "ep_handle", connection.ep_handle);
    }
}

void see_evd(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask) {
    DAT_EVD_PARAM param{};
    if (!CALL(dat_evd_query(evd, mask, &param))) return;
    SEE(param.ia_handle);
    SEE(param.evd_qlen);
    SEE(param.evd_state & 0xF);
    SEE(param.cno_handle);
    SEE(param.evd_flags);
}

void see_ep(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask) {
    DAT_EP_PARAM param{};
    if (!CALL(dat_ep_query(ep, mask, &param))) return;
    SEE(param.ia_handle);
    SEE(param.ep_state);
    SEE(param.pz_handle);
    SEE(param.recv_evd_handle);
    SEE(param.request_evd_handle);
    SEE(param.connect_evd_handle);
    SEE(param.srq_handle);
    const DAT_EP_ATTR& attr = param.ep_attr;
    SEE(attr.service_type);
    SEE(attr.max_message_size);
    SEE(attr.max_rdma_size);
    SEE(attr.qos);
    SEE(attr.recv_completion_flags);
    SEE(attr.request_completion_flags);
    SEE(attr.max_recv_dtos);
    SEE(attr.max_request_dtos);
    SEE(attr.max_recv_iov);
    SEE(attr.max_request_iov);
    SEE(attr.max_rdma_read_in);
    SEE(attr.max_rdma_read_out);
    SEE(attr.srq_soft_hw);
    SEE(attr.max_rdma_read_iov);
    SEE(attr.max_rdma_write_iov);
    SEE(attr.ep_transport_specific_count);
    SEE(reinterpret_cast<intptr_t>(attr.ep_transport_specific));
    SEE(attr.ep_provider_specific_count);
    SEE(reinterpret_cast<intptr_t>(attr.ep_provider_specific));
}

void see_lmr(DAT_LMR_HANDLE lmr, const void* memory, DAT_LMR_PARAM_MASK mask) {
    DAT_LMR_PARAM param{};
    if (!CALL(dat_lmr_query(lmr, mask, &param))) return;
    SEE(param.ia_handle);
    SEE(param.mem_type);
    SEE(param.region_desc.for_va == memory);
    SEE(param.length);
    SEE(param.pz_handle);
    SEE(param.mem_priv);
    SEE(param.registered_size);
    SEE(param.registered_address == reinterpret_cast<uintptr_t>(memory));
}

void see_status(DAT_EP_HANDLE ep) {
    DAT_EP_STATE state{};
    CALL(dat_ep_get_status(ep, &state, nullptr, nullptr));
    SEE(state);
}

void see_bytes(std::string_view label, std::span<const uint8_t> bytes) {
    const std::string_view text{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
    see(label, static_cast<uint32_t>(std::hash<std::string_view>{}(text)));
}

Side::Side(const char* line, const std::string& side_name) : Node{line} {
    for (const auto& [handle, part] : {std::pair{ia, " IA"},
                                       {pz, " PZ"},
                                       {async_events, " async EVD"},
                                       {arrivals, " CR EVD"},
                                       {connections, " connection EVD"},
                                       {receives, " receive EVD"},
                                       {requests, " request EVD"}}) {
        name(handle, side_name + part);
    }
    must(dat_ep_free(ep));
    ep = add_ep(side_name + " EP", attributes());
}

DAT_EP_ATTR Side::attributes(DAT_COUNT depth) {
    DAT_EP_ATTR attributes{};
    attributes.max_message_size = attributes.max_rdma_size = 1 << 20;
    attributes.max_recv_dtos = attributes.max_request_dtos = depth;
    attributes.max_recv_iov = attributes.max_request_iov = 4;
    attributes.max_rdma_read_in = attributes.max_rdma_read_out = 4;
    return attributes;
}

DAT_EP_HANDLE Side::add_ep(const std::string& ep_name, const DAT_EP_ATTR& with, DAT_SRQ_HANDLE srq) const {
    DAT_EP_HANDLE made = make_ep(&with, srq);
    name(made, ep_name);
    return made;
}

void Side::serve(DAT_PSP_FLAGS flags) {
    qualifier = fresh_qualifier();
    must(dat_psp_create(ia, qualifier, arrivals, flags, &psp));
    name(psp, "PSP");
}

DAT_CONN_QUAL fresh_qualifier() {
    // Below Linux's ephemeral ports, and apart from those of the runs just before.
    static DAT_CONN_QUAL next = 2000 + getpid() % 1500 * 16;
    return next++;
}

}  // namespace test::differential
