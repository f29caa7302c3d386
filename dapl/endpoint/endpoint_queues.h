// An EP's QP and the rings of its work, which it owns. Here is the one path of a request, and the one of a receive,
// from their checks to the QP. The EP's lock guards it.
#pragma once

#include <list>

#include "dapl/endpoint/endpoint_setup.h"
#include "dapl/transfer/post.h"

namespace dapl {

class Endpoint;

class EndpointQueues {
public:
    /// What a change of the EP, or a reset, replaces. Either ring is null where the EP has no EVD for it.
    struct Parts {
        std::unique_ptr<WorkQueue> requests;
        std::unique_ptr<WorkQueue> receives;
        std::unique_ptr<transport::Qp> qp;
        std::array<EventDispatcher*, 2> evds{};

        /// There must be a QP.
        void destroy();
    };

    explicit EndpointQueues(Endpoint& endpoint);

    // Posts. `Qp` is the transport's interface, or the provider's own class, whose calls are then inlined.

    [[nodiscard]] bool accepts(transport::Operation operation) const {
        return (operations_ >> static_cast<unsigned>(operation) & 1) != 0;
    }
    /// The error for an operation that it does not accept.
    [[gnu::cold]] Status refuse(transport::Operation operation) const;
    /// It must accept the operation. The caller fills in that and its remote side.
    template <class Qp>
    DAT_RETURN post(transport::Request& request, Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags);
    template <class Qp>
    DAT_RETURN post_receive(Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags);
    /// This one takes the EP's lock. `number` names the bind to its RMR.
    Status post_bind(transport::Binding binding, DAT_RMR_HANDLE rmr, uint32_t number, Cookie cookie,
                     DAT_COMPLETION_FLAGS flags);

    // These need the EP's lock.

    void swap(Parts& other) { std::swap(parts_, other); }
    /// Works out what posts may do. Call it after any change to the parts, the state or the watermarks.
    void route_posts();
    void release_held_requests();
    /// Follows suppressed requests at the end of the queue, if that is possible now, with an empty write that nobody
    /// hears of. Its completion stands for all before it.
    void post_marker();
    /// Gives all work that is left its event. The QP must have stopped.
    void flush();
    [[nodiscard]] uint64_t bytes_to_next_completion() const { return parts_.requests->bytes_to_next_completion(); }

    // These need the adapter's lock, and must not have the EP's.

    /// Whether the present parts would do for that setup.
    [[nodiscard]] bool can_serve(const EndpointSetup& setup) const;
    Status make(const EndpointSetup& setup, Parts& parts);
    /// Tells the EVDs which completions wake a waiter.
    void set_wakes();
    /// Takes in the completions of its EVDs.
    void collect() const;
    /// Waits a little for the stopped QP to report the work that it had, which may have succeeded.
    void await_flushes();
    void on_tick(Clock::time_point now);
    [[nodiscard]] bool has_no_requests() const;
    /// Adds the counters and the outstanding work to the EP's record.
    void report(Report& report);

    // Either lock will do for these.

    [[nodiscard]] bool has_qp() const { return parts_.qp != nullptr; }
    transport::Qp& qp() { return *parts_.qp; }
    [[nodiscard]] uint32_t posted_receives() const { return parts_.receives ? parts_.receives->size() : 0; }
    [[nodiscard]] uint32_t posted_requests() const { return parts_.requests ? parts_.requests->size() : 0; }
    /// Those of posts change under the EP's lock, and those of arrivals under the receive EVD's.
    EndpointCounters& counters() { return counters_; }

private:
    /// Where a post that has passed its checks goes in this state.
    enum class Route : uint8_t { to_qp, held, flushed };

    /// A copy of a request that came between an accept and the peer's RTU, or while the connection ends.
    struct HeldRequest {
        transport::Request request;
        Cookie cookie;
        std::vector<transport::Segment> segments;
    };

    [[gnu::cold]] static Status make_room(EventDispatcher& events, const WorkQueue& queue, int64_t more = 0);
    /// Finds a place for a request that cannot go straight to the QP. `subject` is what its event is to name.
    [[gnu::cold]] Status divert(transport::Request&& request, DAT_HANDLE subject, Cookie cookie);
    [[gnu::cold]] Status divert_receive(transport::Segments segments, uint32_t length, Cookie cookie, uint8_t flags);
    template <class Qp>
    Status issue(transport::Request& request, DAT_HANDLE subject, Cookie cookie);
    template <class Qp>
    Status issue_receive(CheckedSegments local, Cookie cookie, uint8_t flags);
    /// Makes room for a request, or fails.
    Status make_room_for_request();
    /// Whether the QP has a request that it will report.
    [[nodiscard]] bool awaits_request_completion() const;
    /// A card notices that a peer has died only when it sends to it.
    void keep_alive(Clock::time_point now);

    Parts parts_;
    DAT_EP_HANDLE handle_;
    uint32_t operations_{};  ///< A bit for each that it accepts now.
    Route route_{};
    bool is_binding_{};  ///< A bind that is being prepared has a place reserved.
    /// A post goes straight to the QP while fewer than this many are outstanding, and is diverted otherwise.
    uint32_t direct_requests_{};
    uint32_t direct_receives_{};
    Limits request_limits_;
    Limits receive_limits_;
    EndpointCounters counters_{};
    std::list<HeldRequest> held_requests_;
    Endpoint& endpoint_;
};

template <class Qp>
DAT_RETURN EndpointQueues::post(transport::Request& request, Buffers buffers, Cookie cookie,
                                DAT_COMPLETION_FLAGS flags) {
    assert(accepts(request.operation));
    dat::SegmentList spare;
    CheckedSegments local;
    if (const DAT_RETURN refusal = check_segments(buffers, request_limits_, spare, local)) return refusal;
    request.segments = local.segments;
    request.length = local.length;
    request.flags = flags & Wqe::request_flags;
    const WorkCounters counters = counters_of(request.operation);
    const bool counts_bytes = !request.is_atomic();
    const DAT_RETURN result = parts_.requests->size() < direct_requests_
                                  ? issue<Qp>(request, handle_, cookie).code()
                                  : divert(transport::Request{request}, handle_, cookie).code();
    if (result != DAT_SUCCESS) [[unlikely]]
        return result;
    counters_[counters.count] += 1;
    if (counts_bytes) counters_[counters.bytes] += request.length;
    return DAT_SUCCESS;
}

template <class Qp>
Status EndpointQueues::issue(transport::Request& request, DAT_HANDLE subject, Cookie cookie) {
    WorkQueue& queue = *parts_.requests;
    queue.back() = {subject, cookie, request.length, request.operation, request.flags};
    return queue.add([&](transport::WorkId id) {
        request.id = id;
        return static_cast<Qp&>(*parts_.qp).post(request);
    });
}

template <class Qp>
DAT_RETURN EndpointQueues::post_receive(Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags) {
    if (!accepts(transport::Operation::receive)) return refuse(transport::Operation::receive).code();
    dat::SegmentList spare;
    CheckedSegments local;
    if (const DAT_RETURN refusal = check_segments(buffers, receive_limits_, spare, local)) return refusal;
    const uint8_t kept = flags & Wqe::unsignalled;
    const DAT_RETURN result = parts_.receives->size() < direct_receives_
                                  ? issue_receive<Qp>(local, cookie, kept).code()
                                  : divert_receive(local.segments, local.length, cookie, kept).code();
    if (result != DAT_SUCCESS) [[unlikely]]
        return result;
    counters_of(transport::Operation::receive).add(counters_, local.length);
    return DAT_SUCCESS;
}

template <class Qp>
Status EndpointQueues::issue_receive(CheckedSegments local, Cookie cookie, uint8_t flags) {
    WorkQueue& queue = *parts_.receives;
    queue.back() = {handle_, cookie, local.length, transport::Operation::receive, flags};
    return queue.add(
        [&](transport::WorkId id) { return static_cast<Qp&>(*parts_.qp).post_receive(id, local.segments); });
}

}  // namespace dapl
