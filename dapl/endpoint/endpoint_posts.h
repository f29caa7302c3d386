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
Status Endpoint::post(transport::Request request, Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    if (!accepts(request.operation)) return refuse(request.operation);
    if (const Status checked = check_segments(buffers, request_limits_, request.length); !checked) {
        return retry_without_empty_segments(
            checked, buffers, [=, this](Buffers fewer) { return post<transport::Qp>(request, fewer, cookie, flags); });
    }
    request.segments = buffers.segments();
    request.solicited = (flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
    request.fenced = (flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0;
    DAPL_TRY(submit<Qp>(request, WorkRecord::of(request.operation, cookie, request.length, flags)));

    const PostCounters& counted = post_counters[static_cast<size_t>(request.operation)];
    ++counters_[counted.posts];
    if (counted.counts_bytes) counters_[counted.posts + 1] += request.length;
    return Status::ok();
}

template <class Qp>
Status Endpoint::submit(transport::Request request, WorkRecord record) {
    return route_ == Route::to_qp ? issue<Qp>(request, record) : divert(request, record);
}

template <class Qp>
Status Endpoint::issue(transport::Request request, WorkRecord record) {
    WorkQueue& queue = *queues_.requests;
    request.signalled = record.report != Report::on_failure;
    if (queue.room() <= 1) [[unlikely]] {
        DAPL_TRY(make_room(*setup_.request_events, queue));
        // A device frees slots only by a completion, so a queue full of unsignalled requests would never drain.
        if (queue.room() == 1 && !queue.awaits(queue.last_signalled())) request.signalled = true;
    }
    WorkQueue::Reservation work{queue, record};
    request.id = work.id();
    DAPL_TRY(static_cast<Qp&>(*queues_.qp).post(request));
    work.commit(request.signalled);
    return Status::ok();
}

template <class Qp>
Status Endpoint::post_receive(Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    constexpr auto receive = transport::Operation::receive;
    if (!accepts(receive)) return refuse(receive);
    WorkQueue& queue = *queues_.receives;
    if (queue.room() == 0) DAPL_TRY(make_room(*setup_.receive_events, queue));
    uint32_t length = 0;
    if (const Status checked = check_segments(buffers, receive_limits_, length); !checked) {
        return retry_without_empty_segments(
            checked, buffers, [=, this](Buffers fewer) { return post_receive<transport::Qp>(fewer, cookie, flags); });
    }
    const WorkRecord record = WorkRecord::of(receive, cookie, 0, flags);
    if (route_ == Route::flushed) return divert({.operation = receive}, record);

    WorkQueue::Reservation work{queue, record};
    DAPL_TRY(static_cast<Qp&>(*queues_.qp).post_receive(work.id(), buffers.segments()));
    work.commit(true);
    ++counters_[DCNT_EP_POST_RECV];
    counters_[DCNT_EP_POST_RECV_DATA] += length;
    if (queue.size() > lowest_watermark_.load(std::memory_order_relaxed)) [[unlikely]] {
        collect();
        note_buffers(queue.size());
    }
    return Status::ok();
}

}  // namespace dapl
