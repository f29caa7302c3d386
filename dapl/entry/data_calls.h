// The calls that programs make millions of times: send, receive, write, read and dequeue. Each provider
// instantiates them once, with its own classes, so that each is one function from here to the device.
#pragma once

#include <thread>

#include "dapl/entry/entry.h"
#include "dapl/transfer/endpoint_posts.h"

namespace dapl::entry {

/// As with the reference, the local segments give the length, and the remote one is not looked at.
inline transport::Request rdma_request(transport::Operation operation, const DAT_RMR_TRIPLET& remote) {
    return {.operation = operation, .remote_address = remote.virtual_address, .rkey = remote.rmr_context};
}

/// The remote side of a post. With no local segments it is not read, and may be anything. Null if it is missing.
inline const DAT_RMR_TRIPLET* remote_side(Buffers buffers, const DAT_RMR_TRIPLET* remote) {
    static constexpr DAT_RMR_TRIPLET nowhere{};
    return buffers.count == 0 ? &nowhere : remote;
}

DAT_RETURN checked_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags);
DAT_RETURN checked_receive(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                           DAT_COMPLETION_FLAGS flags);
DAT_RETURN checked_rdma(transport::Operation operation, DAT_EP_HANDLE ep, Buffers buffers, DAT_DTO_COOKIE cookie,
                        const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
DAT_RETURN checked_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event);

/// `Reliable` is the class of a provider's reliable queue pairs, and `Any` a base of all of its queue
/// pairs. `Completions` has what transport::Cq asks of a final class.
///
/// Each call has two ways in. One takes it at once if it is usual, with no call but the device's. The
/// other makes every check. Both end in the same code.
template <class Reliable, class Any, class Completions>
class DataCalls {
public:
    static void add_to(DAT_PROVIDER& table) {
        table.ep_post_send_func = send;
        table.ep_post_recv_func = receive;
        table.ep_post_rdma_write_func = rdma<transport::Operation::write>;
        table.ep_post_rdma_read_func = rdma<transport::Operation::read>;
        table.evd_dequeue_func = dequeue;
    }

private:
    /// The handle is this library's, or the call would not have come here.
    template <class T, class IsUsual, class Usual, class Other>
    static DAT_RETURN enter(DAT_HANDLE handle, IsUsual is_usual, Usual usual, Other other) {
        const Handle& own = *static_cast<Handle*>(handle);
        Anchor& anchor = *own.anchor;
        if (!anchor.lock.enter()) return other();
        if (!own.is(T::handle_kind, anchor) || !is_usual(static_cast<T&>(*own.object))) [[unlikely]] {
            anchor.lock.leave();
            return other();
        }
        // A card calls nothing back when it takes a post, or gives a plain completion.
        bool may_have_deferred = Completions::is_in_software;
        const DAT_RETURN result =
            dat::without_exceptions([&] { return usual(static_cast<T&>(*own.object), may_have_deferred).code(); });
        if (may_have_deferred) return anchor.leave_with(result);
        anchor.lock.leave();
        return result;
    }

    template <class Other>
    static DAT_RETURN request(DAT_EP_HANDLE ep, const transport::Request& wanted, Buffers buffers,
                              DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags, Other other) {
        uint32_t length = 0;
        return enter<Endpoint>(
            ep, [&](Endpoint& endpoint) { return endpoint.is_usual_request(buffers, flags, length); },
            [&](Endpoint& endpoint, bool&) {
                // Each of the two is compiled with its flags known.
                const auto submit = [&](DAT_COMPLETION_FLAGS known) {
                    return endpoint.submit_request<Reliable>(wanted, buffers.segments(), length, cookie, known);
                };
                return flags == DAT_COMPLETION_DEFAULT_FLAG ? submit({}) : submit(DAT_COMPLETION_SUPPRESS_FLAG);
            },
            other);
    }

    [[gnu::flatten]] static DAT_RETURN send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
        return request(ep, {.operation = transport::Operation::send}, {count, triplets}, cookie, flags,
                       [&] { return checked_send(ep, count, triplets, cookie, flags); });
    }

    template <transport::Operation operation>
    [[gnu::flatten]] static DAT_RETURN rdma(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                            DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                            DAT_COMPLETION_FLAGS flags) {
        const auto other = [&] { return checked_rdma(operation, ep, {count, triplets}, cookie, remote, flags); };
        return count != 0 && remote != nullptr
                   ? request(ep, rdma_request(operation, *remote), {count, triplets}, cookie, flags, other)
                   : other();
    }

    [[gnu::flatten]] static DAT_RETURN receive(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                               DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
        const Buffers buffers{count, triplets};
        uint32_t length = 0;
        return enter<Endpoint>(
            ep, [&](Endpoint& endpoint) { return endpoint.is_usual_receive(buffers, flags, length); },
            [&](Endpoint& endpoint, bool&) {
                return endpoint.submit_receive<Any>(buffers.segments(), length, cookie, {});
            },
            [&] { return checked_receive(ep, count, triplets, cookie, flags); });
    }

    static DAT_RETURN take_event(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
        const auto usual = [&](EventDispatcher& events, bool& may_have_deferred) {
            const bool is_plain = events.poll<Completions>(*event, [&](transport::WorkId id, uint32_t length) {
                WorkQueue* queue = events.hca().work().slot_of(id).queue;
                if constexpr (Completions::is_in_software) {
                    if (queue == nullptr || &queue->dispatcher() != &events || !events.is_usual_dequeue()) return false;
                }
                const WorkRecord* record = queue != nullptr ? queue->retire_plainly(id) : nullptr;
                if (record != nullptr) queue->endpoint().describe_plain(*record, length, *event);
                return record != nullptr;
            });
            if (is_plain) return Status::ok();
            may_have_deferred = true;
            return events.take_queued(*event);
        };
        return enter<EventDispatcher>(
            evd, [&](EventDispatcher& events) { return event != nullptr && events.is_usual_dequeue(); }, usual,
            [&] { return checked_dequeue(evd, event); });
    }

    [[gnu::flatten]] static DAT_RETURN dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
        const DAT_RETURN result = take_event(evd, event);
        if constexpr (Completions::is_in_software) {
            // MPI ranks poll without pause. With more ranks than processors, the peer that one is waiting
            // for may need this very processor.
            constexpr uint32_t polls_before_yield = Completions::polls_before_yield;
            std::atomic<uint32_t>& count = static_cast<Handle*>(evd)->empty_polls;
            const uint32_t empty_polls = result == DAT_SUCCESS ? 0 : count.load(std::memory_order_relaxed) + 1;
            count.store(empty_polls % polls_before_yield, std::memory_order_relaxed);
            if (empty_polls == polls_before_yield) std::this_thread::yield();
        }
        return result;
    }
};

}  // namespace dapl::entry
