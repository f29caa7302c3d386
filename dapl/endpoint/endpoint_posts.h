// The one path of a request, and the one of a receive, from their checks to the QP. They run under the EP's lock.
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

template <class Qp>
Status Endpoint::post(transport::Request& request, Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags) {
    assert(accepts(request.operation));
    dat::SegmentList spare;
    CheckedSegments local;
    DAPL_TRY(check_segments(buffers, request_limits_, spare, local));
    request.segments = local.segments;
    request.length = local.length;
    request.flags = flags & Wqe::request_flags;
    const PostCounters& counted = post_counters[static_cast<size_t>(request.operation)];
    if (queues_.requests->size() < direct_requests_) [[likely]] {
        DAPL_TRY(issue<Qp>(request, handle(), cookie));
    } else {
        DAPL_TRY(divert(transport::Request{request}, handle(), cookie));
    }
    counters_[counted.posts] += 1;
    if (counted.counts_bytes) counters_[counted.posts + 1] += request.length;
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
