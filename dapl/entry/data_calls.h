// The calls that programs make millions of times. Each provider instantiates them once, with its own classes, so
// that each is one function from here to the device.
#pragma once

#include "dapl/endpoint/endpoint_posts.h"
#include "dapl/entry/entry.h"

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

/// A peer's data can arrive while a control call is still taking the EP to its next state. So a post that the
/// state has refused is made once more, after that call.
[[gnu::cold]] DAT_RETURN post_after_control_call(DAT_EP_HANDLE ep, transport::Request request, Buffers buffers,
                                                 DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);

template <class Qp = transport::Qp>
DAT_RETURN post(DAT_EP_HANDLE ep, transport::Request request, Buffers buffers, DAT_DTO_COOKIE cookie,
                DAT_COMPLETION_FLAGS flags) {
    bool is_early = false;
    const DAT_RETURN result = on_data_path<Endpoint>(ep, [&](Endpoint& endpoint) {
        is_early = !endpoint.accepts(request.operation);
        return is_early ? Status::ok() : endpoint.post<Qp>(request, buffers, cookie, flags);
    });
    return is_early ? post_after_control_call(ep, request, buffers, cookie, flags) : result;
}

/// `RcQp` is the class of a provider's reliable QPs, and `AnyQp` a base of all of its QPs.
template <class RcQp, class AnyQp, class Cq>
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
    [[gnu::flatten]] static DAT_RETURN send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
        return post<RcQp>(ep, {.operation = transport::Operation::send}, {count, triplets}, cookie, flags);
    }

    template <transport::Operation operation>
    [[gnu::flatten]] static DAT_RETURN rdma(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                            DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                            DAT_COMPLETION_FLAGS flags) {
        remote = remote_side({count, triplets}, remote);
        if (remote == nullptr) return invalid_argument(5);
        return post<RcQp>(ep, rdma_request(operation, *remote), {count, triplets}, cookie, flags);
    }

    [[gnu::flatten]] static DAT_RETURN receive(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                               DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
        return on_data_path<Endpoint>(ep, [&](Endpoint& endpoint) {
            return endpoint.post_receive<AnyQp>({count, triplets}, cookie, flags);
        });
    }

    [[gnu::flatten]] static DAT_RETURN dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
        return on_data_path<EventDispatcher>(evd, [&](EventDispatcher& events) {
            return event != nullptr ? events.dequeue<Cq>(*event) : invalid_argument(2);
        });
    }
};

}  // namespace dapl::entry
