// The one path of a request, and the one of a receive, from their checks to the QP. They run under the EP's lock.
#pragma once

#include "dapl/endpoint/endpoint.h"

namespace dapl {

/// Indexed by Operation, up to the atomics. But for those two, the counter that follows each counts its bytes.
inline constexpr std::array post_counters{DCNT_EP_POST_SEND,      DCNT_EP_POST_SEND,      DCNT_EP_POST_SEND_UD,
                                          DCNT_EP_POST_WRITE,     DCNT_EP_POST_WRITE_IMM, DCNT_EP_POST_READ,
                                          DCNT_EP_POST_FETCH_ADD, DCNT_EP_POST_CMP_SWAP};

template <class Qp>
Status Endpoint::post(transport::Request& request, Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags) {
    assert(accepts(request.operation));
    dat::SegmentList spare;
    CheckedSegments local;
    DAPL_TRY(check_segments(buffers, request_limits_, spare, local));
    request.segments = local.segments;
    request.length = local.length;
    request.flags = flags & Wqe::request_flags;
    if (queues_.requests->size() < direct_requests_) [[likely]] {
        DAPL_TRY(issue<Qp>(request, handle(), cookie));
    } else {
        DAPL_TRY(divert(transport::Request{request}, handle(), cookie));
    }
    const DAT_EP_COUNTERS counter = post_counters[static_cast<size_t>(request.operation)];
    counters_[counter] += 1;
    if (request.operation < transport::Operation::fetch_add) counters_[counter + 1] += request.length;
    return Status::ok();
}

template <class Qp>
Status Endpoint::issue(transport::Request& request, DAT_HANDLE subject, Cookie cookie) {
    const Wqe wqe{subject, cookie, request.length, request.operation, request.flags};
    return queues_.requests->add(wqe, [&](transport::WorkId id) {
        request.id = id;
        return static_cast<Qp&>(*queues_.qp).post(request);
    });
}

template <class Qp>
Status Endpoint::post_receive(Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags) {
    if (!accepts(transport::Operation::receive)) return refuse(transport::Operation::receive);
    dat::SegmentList spare;
    CheckedSegments local;
    DAPL_TRY(check_segments(buffers, receive_limits_, spare, local));
    WorkQueue& queue = *queues_.receives;
    const Wqe wqe{handle(), cookie, local.length, transport::Operation::receive,
                  static_cast<uint8_t>(flags & Wqe::unsignalled)};
    if (route_ == Route::flushed) [[unlikely]] {
        setup_.receive_events->flush(queue, wqe);
    } else {
        if (queue.room() == 0) DAPL_TRY(make_room(*setup_.receive_events, queue));
        Qp& qp = static_cast<Qp&>(*queues_.qp);
        DAPL_TRY(queue.add(wqe, [&](transport::WorkId id) { return qp.post_receive(id, local.segments); }));
        if (lowest_watermark_ != UINT32_MAX) note_receives();
    }
    count_work(&counters_[DCNT_EP_POST_RECV], local.length);
    return Status::ok();
}

}  // namespace dapl
