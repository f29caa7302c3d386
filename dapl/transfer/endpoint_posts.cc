// How an EP posts work. Every request goes through submit().
#include "dapl/endpoint/endpoint.h"

namespace dapl {

using transport::Operation;
using transport::Request;
using Report = WorkRecord::Report;

namespace {

struct PostCounters {
    DAT_EP_COUNTERS posts;
    bool counts_bytes;  ///< In the counter that follows.
};

/// Indexed by Operation, up to the atomics.
constexpr std::array<PostCounters, 8> post_counters{{
    {DCNT_EP_POST_SEND, true},
    {DCNT_EP_POST_SEND, true},
    {DCNT_EP_POST_SEND_UD, true},
    {DCNT_EP_POST_WRITE, true},
    {DCNT_EP_POST_WRITE_IMM, true},
    {DCNT_EP_POST_READ, true},
    {DCNT_EP_POST_FETCH_ADD, false},
    {DCNT_EP_POST_CMP_SWAP, false},
}};

/// Whether there is room, once the work that has completed unseen is out of the way.
bool make_room(WorkQueue& queue) {
    if (queue.has_room()) [[likely]]
        return true;
    queue.dispatcher().collect();
    return queue.has_room();
}

}  // namespace

inline WorkRecord Endpoint::record_for(const WorkQueue& queue, Operation operation, DAT_DTO_COOKIE cookie,
                                       DAT_COMPLETION_FLAGS flags) {
    Report report = Report::notify;
    if ((flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0 && queue.wakes() == EventDispatcher::Wakes::unless_unsignalled) {
        report = Report::quietly;
    }
    if ((flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0 && operation != Operation::receive) report = Report::on_failure;
    return {cookie, nullptr, 0, operation, report, report != Report::on_failure};
}

inline Status Endpoint::check_request() {
    if (state_ != DAT_EP_STATE_CONNECTED && state_ != DAT_EP_STATE_DISCONNECTED) return wrong_state();
    if (!requests_) return invalid_state(DAT_INVALID_STATE_EP_EVD_REQUEST);
    if (state_ == DAT_EP_STATE_DISCONNECTED) [[unlikely]] {
        collect();
        requests_->clear();
    }
    return make_room(*requests_) ? Status::ok() : out_of(DAT_RESOURCE_TEP);
}

inline Status Endpoint::submit(Request& request, const WorkRecord& record) {
    WorkQueue::Reservation work{*requests_, record};
    request.id = work.id();
    request.signalled = record.is_signalled;
    if (state_ != DAT_EP_STATE_DISCONNECTED) [[likely]]
        DAPL_TRY(queue_pair_->post(request));
    work.commit();
    if (state_ == DAT_EP_STATE_DISCONNECTED) [[unlikely]]
        requests_->flush();
    return Status::ok();
}

Status Endpoint::post(Request& request, Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    if (is_datagram() != (request.operation == Operation::send_datagram)) return invalid_handle(DAT_INVALID_HANDLE_EP);
    DAPL_TRY(check_request());

    const auto& capabilities = adapter().capabilities();
    const uint32_t most_bytes = is_datagram() ? capabilities.mtu : capabilities.limits.max_message_size;
    return with_segments(buffers, queue_pair_->request_segments(), most_bytes,
                         [&](transport::Segments segments, uint32_t length) {
                             request.segments = segments;
                             request.length = length;
                             request.solicited = (flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
                             request.fenced = (flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0;
                             WorkRecord record = record_for(*requests_, request.operation, cookie, flags);
                             record.length = length;
                             DAPL_TRY(submit(request, record));

                             const PostCounters& counted = post_counters[static_cast<size_t>(request.operation)];
                             ++counters_[counted.posts];
                             if (counted.counts_bytes) counters_[counted.posts + 1] += length;
                             return Status::ok();
                         });
}

Status Endpoint::post_receive(Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    if (setup_.shared_queue != nullptr) return invalid_state(DAT_INVALID_STATE_SRQ_IN_USE);
    if (!receives_) return invalid_state(queue_pair_ ? DAT_INVALID_STATE_EP_EVD_RECV : DAT_INVALID_STATE_EP_PZ);
    if (!make_room(*receives_)) return out_of(DAT_RESOURCE_TEP);

    return with_segments(
        buffers, queue_pair_->receive_segments(), UINT32_MAX, [&](transport::Segments segments, uint32_t length) {
            WorkQueue::Reservation work{*receives_, record_for(*receives_, Operation::receive, cookie, flags)};
            if (state_ != DAT_EP_STATE_DISCONNECTED) [[likely]]
                DAPL_TRY(queue_pair_->post_receive(work.id(), segments));
            work.commit();
            if (state_ == DAT_EP_STATE_DISCONNECTED) [[unlikely]]
                receives_->flush();

            ++counters_[DCNT_EP_POST_RECV];
            counters_[DCNT_EP_POST_RECV_DATA] += length;
            if (receives_->size() > std::min(soft_watermark_, hard_watermark_)) [[unlikely]] {
                collect();
                check_watermarks(receives_->size());
            }
            return Status::ok();
        });
}

Status Endpoint::post_bind(const transport::Binding& binding, DAT_RMR_HANDLE rmr, DAT_RMR_COOKIE cookie,
                           DAT_COMPLETION_FLAGS flags) {
    if (is_datagram()) return invalid_handle(DAT_INVALID_HANDLE_EP);
    DAPL_TRY(check_request());
    Request request{.operation = Operation::bind, .fenced = true, .binding = &binding};
    WorkRecord record = record_for(*requests_, Operation::bind, cookie, flags);
    record.rmr = rmr;
    DAPL_TRY(submit(request, record));
    if (requests_->size() > 0) requests_->newest().length = binding.window->key();
    return Status::ok();
}

Status Endpoint::post_marker() {
    if (requests_->size() >= request_depth_) return out_of(DAT_RESOURCE_TEP);
    Request request{.operation = Operation::write};
    return submit(request, {{}, nullptr, 0, request.operation, Report::never, true});
}

}  // namespace dapl
