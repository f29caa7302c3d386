// The calls that programs make millions of times. Each provider instantiates them once, with its own classes, so
// that each is one function from here to the device.
#pragma once

#include "dapl/endpoint/endpoint_posts.h"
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
[[gnu::cold]] Status post_to_full_queue(SharedReceiveQueue& queue, Buffers buffers, Cookie cookie);

/// A peer's data can arrive while a control call is still taking the EP to its next state. So a post that the
/// state does not allow is judged after that call. The EP's lock is free meanwhile.
[[gnu::cold]] Status post_after_control_call(Endpoint& endpoint, const transport::Request& request, Buffers buffers,
                                             Cookie cookie, DAT_COMPLETION_FLAGS flags);

template <class Qp>
Status post_request(Endpoint& endpoint, transport::Request&& request, Buffers buffers, Cookie cookie,
                    DAT_COMPLETION_FLAGS flags) {
    return endpoint.accepts(request.operation)
               ? endpoint.post<Qp>(request, buffers, cookie, flags)
               : post_after_control_call(endpoint, request.fields(), buffers, cookie, flags);
}

/// For the rarer posts.
DAT_RETURN post(DAT_EP_HANDLE ep, const transport::Request& request, Buffers buffers, DAT_DTO_COOKIE cookie,
                DAT_COMPLETION_FLAGS flags);
/// Each provider library defines it as DataCalls::write_immediate().
DAT_RETURN post_immediate(DAT_EP_HANDLE ep, va_list arguments);

/// `RcQp` is the class of a provider's reliable QPs, and `AnyQp` a base of all of its QPs. The arguments are passed on
/// one by one, and not captured, so that they stay in registers.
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
        return on_data_path<Endpoint>(ep, post_rdma<Operation::write_immediate>, buffers, cookie.as_64, remote, flags,
                                      immediate);
    }

private:
    using Operation = transport::Operation;
    static constexpr DAT_RMR_TRIPLET nowhere{};

    [[gnu::flatten]] static DAT_RETURN send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
        const auto body = [](Endpoint& endpoint, auto... rest) {
            return post_request<RcQp>(endpoint, {.operation = Operation::send}, rest...);
        };
        return on_data_path<Endpoint>(ep, body, Buffers{count, triplets}, cookie.as_64, flags);
    }

    template <Operation operation>
    static constexpr auto post_rdma = [](Endpoint& endpoint, Buffers buffers, Cookie cookie,
                                         const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags,
                                         uint32_t immediate) -> Status {
        // With no local segments the remote side is not read, and may be anything.
        if (buffers.count == 0) remote = &nowhere;
        if (remote == nullptr) return invalid_argument(5);
        return post_request<RcQp>(endpoint, rdma_request(operation, *remote, immediate), buffers, cookie, flags);
    };

    template <Operation operation>
    [[gnu::flatten]] static DAT_RETURN rdma(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                            DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                            DAT_COMPLETION_FLAGS flags) {
        return on_data_path<Endpoint>(ep, post_rdma<operation>, Buffers{count, triplets}, cookie.as_64, remote, flags,
                                      0U);
    }

    [[gnu::flatten]] static DAT_RETURN receive(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                               DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
        const auto body = [](Endpoint& endpoint, auto... rest) { return endpoint.post_receive<AnyQp>(rest...); };
        return on_data_path<Endpoint>(ep, body, Buffers{count, triplets}, cookie.as_64, flags);
    }

    [[gnu::flatten]] static DAT_RETURN shared_receive(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                                      DAT_DTO_COOKIE cookie) {
        const auto body = [](SharedReceiveQueue& queue, auto... rest) {
            return queue.has_room() ? queue.post<Srq>(rest...) : post_to_full_queue(queue, rest...);
        };
        return on_data_path<SharedReceiveQueue>(srq, body, Buffers{count, triplets}, cookie.as_64);
    }

    [[gnu::flatten]] static DAT_RETURN dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
        const auto body = [](EventDispatcher& events, DAT_EVENT* next) {
            return next != nullptr ? events.dequeue<Cq>(*next) : invalid_argument(2);
        };
        return on_data_path<EventDispatcher>(evd, body, event);
    }
};

}  // namespace dapl::entry
