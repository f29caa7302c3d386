// The end of every post of an EP, once it has been checked, and the event of a plain completion.
//
// `Qp` is the transport's interface, or the provider's own class, whose calls are then inlined.
#pragma once

#include "dapl/endpoint/endpoint.h"

namespace dapl {

struct PostCounters {
    DAT_EP_COUNTERS posts;
    bool counts_bytes;  ///< In the counter that follows.
};

/// Indexed by Operation, up to the atomics.
inline constexpr std::array<PostCounters, 8> post_counters{{
    {DCNT_EP_POST_SEND, true},
    {DCNT_EP_POST_SEND, true},
    {DCNT_EP_POST_SEND_UD, true},
    {DCNT_EP_POST_WRITE, true},
    {DCNT_EP_POST_WRITE_IMM, true},
    {DCNT_EP_POST_READ, true},
    {DCNT_EP_POST_FETCH_ADD, false},
    {DCNT_EP_POST_CMP_SWAP, false},
}};

inline bool Endpoint::is_usual_request(Buffers buffers, DAT_COMPLETION_FLAGS flags, uint32_t& length) const {
    if (state_ != DAT_EP_STATE_CONNECTED || (flags & ~DAT_COMPLETION_SUPPRESS_FLAG) != 0) return false;
    length = usual_length(buffers, {usual_request_segments_, max_request_bytes_});
    return length > 0 && requests_->has_room();
}

inline bool Endpoint::is_usual_receive(Buffers buffers, DAT_COMPLETION_FLAGS flags, uint32_t& length) const {
    if (flags != DAT_COMPLETION_DEFAULT_FLAG) return false;
    length = usual_length(buffers, {usual_receive_segments_});
    return length > 0 && receives_->has_room();
}

template <class Qp>
Status Endpoint::submit(transport::Request& request, WorkRecord record) {
    const bool is_flushed = state_ == DAT_EP_STATE_DISCONNECTED;
    // A device frees slots only by a completion, so a queue full of unsignalled requests would never drain.
    if (!record.is_signalled && requests_->has_one_slot_left()) [[unlikely]]
        record.is_signalled = !requests_->awaits_completion();
    WorkQueue::Reservation work{*requests_, record};
    request.id = work.id();
    request.signalled = record.is_signalled;
    if (is_flushed) return work.flush();
    DAPL_TRY(static_cast<Qp&>(*qp_).post(request));
    work.commit();
    return Status::ok();
}

template <class Qp>
Status Endpoint::submit_request(transport::Request request, transport::Segments segments, uint32_t length,
                                DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    request.segments = segments;
    request.length = length;
    request.solicited = (flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
    request.fenced = (flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0;
    DAPL_TRY(submit<Qp>(request, requests_->record_for(request.operation, cookie, length, flags)));

    const PostCounters& counted = post_counters[static_cast<size_t>(request.operation)];
    ++counters_[counted.posts];
    if (counted.counts_bytes) counters_[counted.posts + 1] += length;
    return Status::ok();
}

template <class Qp>
Status Endpoint::submit_receive(transport::Segments segments, uint32_t length, DAT_DTO_COOKIE cookie,
                                DAT_COMPLETION_FLAGS flags) {
    WorkQueue::Reservation work{*receives_, receives_->record_for(transport::Operation::receive, cookie, 0, flags)};
    DAPL_TRY(static_cast<Qp&>(*qp_).post_receive(work.id(), segments));
    work.commit();
    ++counters_[DCNT_EP_POST_RECV];
    counters_[DCNT_EP_POST_RECV_DATA] += length;
    return Status::ok();
}

inline void Endpoint::describe_plain(const WorkRecord& record, uint32_t received, DAT_EVENT& event) {
    event.event_number = DAT_DTO_COMPLETION_EVENT;
    auto& data = event.event_data.dto_completion_event_data;
    const bool is_receive = record.plain_operation == DAT_DTO_RECEIVE;
    data = {handle(), record.cookie, DAT_DTO_SUCCESS, received, static_cast<DAT_DTOS>(record.plain_operation), 0};
    if (is_receive) {
        ++counters_[DCNT_EP_RECV];
        counters_[DCNT_EP_RECV_DATA] += received;
    } else {
        data.transfered_length = record.length;
    }
}

inline const WorkRecord* WorkQueue::retire_plainly(transport::WorkId id) {
    const auto sequence = static_cast<uint32_t>(id);
    if (!is_outstanding(sequence) || at(sequence).plain_operation == WorkRecord::not_plain) [[unlikely]]
        return nullptr;
    oldest_ = sequence + 1;
    return &at(sequence);
}

}  // namespace dapl
