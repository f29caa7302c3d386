// The calls that programs make millions of times. Each provider instantiates them once, with its own classes, so
// that each is one function from here to the device.
#pragma once

#include "dapl/endpoint/shared_receive_queue.h"
#include "dapl/entry/entry.h"

namespace dapl::entry {

/// As with the reference, the local segments give the length, and the remote one is not looked at.
inline transport::Request rdma_request(transport::Operation operation, const DAT_RMR_TRIPLET& remote,
                                       uint32_t immediate = 0) {
    return {.operation = operation,
            .remote_address = remote.virtual_address,
            .rkey = remote.rmr_context,
            .immediate = immediate};
}

/// Receives that have completed unseen still hold their places, so this takes those in first.
[[gnu::cold]] DAT_RETURN post_to_full_queue(SharedReceiveQueue& queue, Buffers buffers, Cookie cookie);

/// A peer's data can arrive while a control call is still taking the EP to its next state. So a post that the
/// state does not allow is judged after that call. The EP's lock is free meanwhile.
[[gnu::cold]] DAT_RETURN post_after_control_call(Endpoint& endpoint, transport::Request&& request, Buffers buffers,
                                                 Cookie cookie, DAT_COMPLETION_FLAGS flags);

/// Every request but a bind and a datagram begins here. The rarer ones have the transport's interface for `Qp`.
template <class Qp = transport::Qp>
DAT_RETURN post(DAT_EP_HANDLE ep, transport::Request&& request, Buffers buffers, DAT_DTO_COOKIE cookie,
                DAT_COMPLETION_FLAGS flags) {
    return on_data_path<Endpoint>(ep, [&](Endpoint& endpoint) {
        if (!endpoint.queues().accepts(request.operation)) [[unlikely]]
            return post_after_control_call(endpoint, transport::Request{request}, buffers, cookie.as_64, flags);
        return endpoint.queues().post<Qp>(request, buffers, cookie.as_64, flags);
    });
}

/// Each provider library defines it as DataCalls::write_immediate().
DAT_RETURN post_immediate(DAT_EP_HANDLE ep, va_list arguments);

/// `RcQp` is the class of a provider's reliable QPs, and `AnyQp` a base of all of its QPs.
template <class RcQp, class AnyQp, class Cq, class Srq>
class DataCalls {
public:
    static void add_to(DAT_PROVIDER& table) {
        table.ep_post_send_func = send;
        table.ep_post_recv_func = receive;
        table.srq_post_recv_func = shared_receive;
        table.ep_post_rdma_write_func = rdma<Operation::write>;
        table.ep_post_rdma_read_func = rdma<Operation::read>;
        table.evd_dequeue_func = dequeue;
    }

    [[gnu::flatten]] static DAT_RETURN write_immediate(DAT_EP_HANDLE ep, va_list arguments) {
        const Buffers buffers{va_arg(arguments, DAT_COUNT), va_arg(arguments, DAT_LMR_TRIPLET*)};
        const auto cookie = va_arg(arguments, DAT_DTO_COOKIE);
        const auto* remote = va_arg(arguments, const DAT_RMR_TRIPLET*);
        const auto immediate = va_arg(arguments, uint32_t);
        const auto flags = static_cast<DAT_COMPLETION_FLAGS>(va_arg(arguments, int));
        return post_rdma(Operation::write_immediate, ep, buffers, cookie, remote, flags, immediate);
    }

private:
    using Operation = transport::Operation;

    [[gnu::flatten]] static DAT_RETURN send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
        return post<RcQp>(ep, {.operation = Operation::send}, {count, triplets}, cookie, flags);
    }

    template <Operation operation>
    [[gnu::flatten]] static DAT_RETURN rdma(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                            DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                            DAT_COMPLETION_FLAGS flags) {
        return post_rdma(operation, ep, {count, triplets}, cookie, remote, flags, 0);
    }

    static DAT_RETURN post_rdma(Operation operation, DAT_EP_HANDLE ep, Buffers buffers, DAT_DTO_COOKIE cookie,
                                const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags, uint32_t immediate) {
        // With no local segments the remote side is not read, and may be anything.
        static constexpr DAT_RMR_TRIPLET nowhere{};
        if (buffers.count == 0) remote = &nowhere;
        if (remote == nullptr) return on_data_path<Endpoint>(ep, [](Endpoint&) { return invalid_argument(5); });
        return post<RcQp>(ep, rdma_request(operation, *remote, immediate), buffers, cookie, flags);
    }

    [[gnu::flatten]] static DAT_RETURN receive(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                               DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
        return on_data_path<Endpoint>(ep, [&](Endpoint& endpoint) {
            return endpoint.queues().post_receive<AnyQp>({count, triplets}, cookie.as_64, flags);
        });
    }

    [[gnu::flatten]] static DAT_RETURN shared_receive(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                                      DAT_DTO_COOKIE cookie) {
        return on_data_path<SharedReceiveQueue>(srq, [&](SharedReceiveQueue& queue) {
            const Buffers buffers{count, triplets};
            return queue.has_room() ? queue.post<Srq>(buffers, cookie.as_64)
                                    : post_to_full_queue(queue, buffers, cookie.as_64);
        });
    }

    [[gnu::flatten]] static DAT_RETURN dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
        return on_data_path<EventDispatcher>(evd, [&](EventDispatcher& events) {
            return event != nullptr ? events.dequeue<Cq>(*event) : invalid_argument(2);
        });
    }
};

}  // namespace dapl::entry
