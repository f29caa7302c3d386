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
    const DAT_EP_COUNTERS counter = post_counters[static_cast<size_t>(request.operation)];
    const bool counts_bytes = !request.is_atomic();
    if (queues_.requests->size() < direct_requests_) [[likely]] {
        DAPL_TRY(issue<Qp>(request, handle(), cookie));
    } else {
        DAPL_TRY(divert(transport::Request{request}, handle(), cookie));
    }
    counters_[counter] += 1;
    if (counts_bytes) counters_[counter + 1] += request.length;
    return Status::ok();
}

template <class Qp>
Status Endpoint::issue(transport::Request& request, DAT_HANDLE subject, Cookie cookie) {
    WorkQueue& queue = *queues_.requests;
    queue.back() = {subject, cookie, request.length, request.operation, request.flags};
    return queue.add([&](transport::WorkId id) {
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
    const uint8_t kept = flags & Wqe::unsignalled;
    if (queues_.receives->size() < direct_receives_) [[likely]] {
        DAPL_TRY(issue_receive<Qp>(local, cookie, kept));
    } else {
        DAPL_TRY(divert_receive(local.segments, local.length, cookie, kept));
    }
    count_work(&counters_[DCNT_EP_POST_RECV], local.length);
    return Status::ok();
}

template <class Qp>
Status Endpoint::issue_receive(CheckedSegments local, Cookie cookie, uint8_t flags) {
    WorkQueue& queue = *queues_.receives;
    queue.back() = {handle(), cookie, local.length, transport::Operation::receive, flags};
    return queue.add(
        [&](transport::WorkId id) { return static_cast<Qp&>(*queues_.qp).post_receive(id, local.segments); });
}

}  // namespace dapl
