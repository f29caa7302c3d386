// How an EP turns completions into events, where they are not plain.
#include <cstdio>
#include <cstring>

#include "dapl/endpoint/endpoint.h"
#include "dapl/memory/remote_region.h"

namespace dapl {

using transport::Arrival;
using transport::Completion;
using transport::Operation;
using Report = WorkRecord::Report;

namespace {

constexpr int no_extension = -1;

/// How an operation appears in its event.
struct Appearance {
    const char* name;
    int operation;
    int extension;
};

/// Indexed by Operation.
constexpr std::array<Appearance, 10> appearances{{
    {"send", DAT_DTO_SEND, no_extension},
    {"send with invalidate", DAT_DTO_SEND, no_extension},
    {"datagram send", DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND},
    {"RDMA write", DAT_DTO_RDMA_WRITE, no_extension},
    {"RDMA write with immediate data", DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED},
    {"RDMA read", DAT_DTO_RDMA_READ, no_extension},
    {"fetch-and-add", DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD},
    {"compare-and-swap", DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP},
    {"RMR bind", DAT_DTO_BIND_MW, no_extension},
    {"receive", DAT_DTO_RECEIVE, no_extension},
}};

/// Indexed by DAT_DTO_COMPLETION_STATUS.
constexpr std::array causes{"success",
                            "flushed",
                            "the message is longer than the buffer",
                            "the endpoint is in error",
                            "a local buffer is outside its LMR, or lacks the right",
                            "the peer's answer made no sense",
                            "the peer refused the key, the range or the right",
                            "the peer could not carry it out",
                            "the peer does not answer",
                            "the peer posted no receive",
                            "a partial packet",
                            "the bind was refused",
                            "a memory management error"};

void set_operation(DAT_EVENT& event, int operation, int extension_type, uint32_t immediate = 0) {
    auto& data = event.event_data.dto_completion_event_data;
    data.operation = static_cast<DAT_DTOS>(operation);
    if (extension_type == no_extension) return;

    DAT_IB_EXTENSION_EVENT_DATA extension{};
    extension.type = static_cast<DAT_IB_EXT_TYPE>(extension_type);
    extension.status = std::bit_cast<DAT_IB_STATUS>(data.status);  // As from the reference.
    extension.val.immed.data = immediate;
    std::memcpy(event.event_extension_data, &extension, sizeof extension);
    event.event_number = static_cast<DAT_EVENT_NUMBER>(DAT_IB_DTO_EVENT);
}

}  // namespace

void Endpoint::collect() {
    if (requests_) requests_->dispatcher().collect();
    if (receives_) receives_->dispatcher().collect();
}

inline void Endpoint::describe_receive(const Completion& completion, DAT_EVENT& event) {
    auto& data = event.event_data.dto_completion_event_data;
    data.transfered_length = completion.length;
    DAT_EP_COUNTERS counter = DCNT_EP_RECV;
    if (is_datagram()) {
        counter = DCNT_EP_RECV_UD;
        set_operation(event, DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV);
    } else if (completion.arrival == Arrival::write_immediate) {
        counter = DCNT_EP_RECV_RDMA_IMM;
        set_operation(event, DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA, completion.immediate);
    } else if (completion.arrival == Arrival::message_immediate) {
        counter = DCNT_EP_RECV_IMM;
        set_operation(event, DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_RECV_IMMED_DATA, completion.immediate);
    } else if (completion.arrival == Arrival::message_invalidate) {
        data.operation = DAT_DTO_RECEIVE_WITH_INVALIDATE;
        data.rmr_context = completion.immediate;
        RemoteRegion::forget_binding(adapter(), completion.immediate);
    }
    ++counters_[counter];
    counters_[counter + 1] += completion.length;
}

void Endpoint::on_completion(const WorkQueue& queue, const WorkRecord& record, const Completion& completion) {
    const bool succeeded = completion.status == DAT_DTO_SUCCESS;
    if (!succeeded) [[unlikely]]
        on_failure(record, completion);
    if (record.report == Report::never || (succeeded && record.report == Report::on_failure)) return;

    const bool is_unsolicited = queue.wakes() == EventDispatcher::Wakes::if_solicited && !completion.solicited;
    queue.dispatcher().post(!succeeded || (record.report == Report::notify && !is_unsolicited), [&](DAT_EVENT& event) {
        if (record.operation == Operation::bind) [[unlikely]] {
            event.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
            event.event_data.rmr_completion_event_data = {queue.rmr_of(record), record.cookie, completion.status};
            return;
        }
        event.event_number = DAT_DTO_COMPLETION_EVENT;
        event.event_data.dto_completion_event_data = {handle(), record.cookie, completion.status, record.length, {}, 0};
        const Appearance& appearance = appearances[static_cast<size_t>(record.operation)];
        set_operation(event, appearance.operation, appearance.extension);
        if (succeeded && record.operation == Operation::receive) describe_receive(completion, event);
    });
}

void Endpoint::on_shared_receive(DAT_DTO_COOKIE cookie, const Completion& completion) {
    if (!receives_) return;  // It has no EVD for them.
    on_completion(*receives_, {cookie, WorkRecord::not_plain, Operation::receive, Report::notify, true, 0}, completion);
    // Messages arrive one at a time, so an EP holds at most one buffer of its SRQ.
    check_watermarks(1);
}

void Endpoint::on_failure(const WorkRecord& record, const Completion& completion) {
    if (record.operation == Operation::bind) RemoteRegion::forget_binding(adapter(), record.length);
    if (completion.status == DAT_DTO_ERR_FLUSHED) return;
    std::array<char, 32> vendor{};
    if (completion.vendor_error != 0)
        std::snprintf(vendor.data(), vendor.size(), " (vendor_err 0x%x)", completion.vendor_error);
    log(Level::error, "%s failed on %s: %s%s", appearances[static_cast<size_t>(record.operation)].name,
        adapter().name(), causes.at(completion.status), vendor.data());
    break_connection();
}

}  // namespace dapl
