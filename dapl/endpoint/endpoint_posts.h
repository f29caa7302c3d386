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
    if (const Status checked = check_segments(buffers, request_limits_, request.length); !checked) {
        return retry_without_empty_segments(checked, buffers,
                                            [=, this, copy = request.fields()](Buffers fewer) mutable {
                                                return post<transport::Qp>(copy, fewer, cookie, flags);
                                            });
    }
    request.segments = buffers.segments();
    request.flags = flags & WorkRecord::request_flags;
    DAPL_TRY(submit<Qp>(request, handle(), cookie));

    const PostCounters& counted = post_counters[static_cast<size_t>(request.operation)];
    counted.counts_bytes ? count_work(&counters_[counted.posts], request.length) : void(++counters_[counted.posts]);
    return Status::ok();
}

template <class Qp>
Status Endpoint::submit(transport::Request& request, DAT_HANDLE subject, Cookie cookie) {
    return queues_.requests->size() < direct_requests_ ? issue<Qp>(request, subject, cookie)
                                                       : divert(request.fields(), subject, cookie);
}

template <class Qp>
Status Endpoint::issue(transport::Request& request, DAT_HANDLE subject, Cookie cookie) {
    return queues_.requests->add({subject, cookie, request.length, request.operation, request.flags},
                                 [&](transport::WorkId id) {
                                     request.id = id;
                                     return static_cast<Qp&>(*queues_.qp).post(request);
                                 });
}

template <class Qp>
Status Endpoint::post_receive(Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags) {
    if (!accepts(transport::Operation::receive)) return refuse(transport::Operation::receive);
    uint32_t length = 0;
    if (const Status checked = check_segments(buffers, receive_limits_, length); !checked) {
        return retry_without_empty_segments(
            checked, buffers, [=, this](Buffers fewer) { return post_receive<transport::Qp>(fewer, cookie, flags); });
    }
    const uint8_t kept = flags & WorkRecord::unsignalled;
    DAPL_TRY(queues_.receives->size() < direct_receives_ ? issue_receive<Qp>(buffers.segments(), cookie, kept)
                                                         : divert_receive(buffers.segments(), cookie, kept));
    count_work(&counters_[DCNT_EP_POST_RECV], length);
    return Status::ok();
}

template <class Qp>
Status Endpoint::issue_receive(transport::Segments segments, Cookie cookie, uint8_t flags) {
    return queues_.receives->add(
        {handle(), cookie, 0, transport::Operation::receive, flags},
        [&](transport::WorkId id) { return static_cast<Qp&>(*queues_.qp).post_receive(id, segments); });
}

}  // namespace dapl
