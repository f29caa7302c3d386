// The posts and the dequeue with every check, and the SRQ.
#include "dapl/endpoint/endpoint.h"
#include "dapl/entry/data_calls.h"
#include "dapl/memory/remote_region.h"
#include "dapl/transfer/shared_receive_queue.h"

namespace dapl::entry {
namespace {

using transport::Operation;
using transport::Request;

DAT_RETURN send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                                DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT context) {
    return on_data_path<Endpoint>(ep, [&](Endpoint& endpoint) {
        Request request{.operation = invalidate == DAT_FALSE ? Operation::send : Operation::send_invalidate,
                        .rkey = context};
        return endpoint.post(request, {count, triplets}, cookie, flags);
    });
}

DAT_RETURN read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                       const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    return on<Endpoint>(ep, [&](Endpoint& endpoint) -> Status {
        if (local == nullptr) return invalid_argument(2);
        if (remote == nullptr) return invalid_argument(4);
        DAT_LMR_TRIPLET segment{};
        DAPL_TRY(RemoteRegion::translate(endpoint.adapter(), *local, segment));
        return endpoint.post(rdma_request(Operation::read, *remote), {1, &segment}, cookie, flags);
    });
}

void add_shared_queue_calls(DAT_PROVIDER& table) {
    table.srq_create_func = [](DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes, DAT_SRQ_HANDLE* srq) {
        return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
            auto* zone = adapter.child<ProtectionZone>(pz);
            if (zone == nullptr) return bad_handle(DAT_HANDLE_TYPE_PZ);
            if (attributes == nullptr) return invalid_argument(3);
            if (srq == nullptr) return invalid_argument(4);
            return create(std::make_unique<SharedReceiveQueue>(adapter, *zone), *srq,
                          [&](SharedReceiveQueue& queue) { return queue.open(*attributes); });
        });
    };
    table.srq_post_recv_func = [](DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* triplets,
                                  DAT_DTO_COOKIE cookie) {
        return on_data_path<SharedReceiveQueue>(srq, [&](SharedReceiveQueue& queue) {
            return queue.post({count, triplets}, cookie);
        });
    };
    table.srq_query_func = [](DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK /*mask*/, DAT_SRQ_PARAM* param) {
        return query<SharedReceiveQueue>(srq, param, &SharedReceiveQueue::describe);
    };
    table.srq_resize_func = [](DAT_SRQ_HANDLE srq, DAT_COUNT depth) {
        return on<SharedReceiveQueue>(srq, [&](SharedReceiveQueue& queue) { return queue.resize(depth); });
    };
    table.srq_set_lw_func = [](DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark) {
        return on<SharedReceiveQueue>(
            srq, [&](SharedReceiveQueue& queue) { return queue.set_low_watermark(low_watermark); });
    };
    table.srq_free_func = free_unused<SharedReceiveQueue, DAT_INVALID_STATE_SRQ_IN_USE>;
}

}  // namespace

DAT_RETURN checked_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags) {
    return send_with_invalidate(ep, count, triplets, cookie, flags, DAT_FALSE, 0);
}

DAT_RETURN checked_receive(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                           DAT_COMPLETION_FLAGS flags) {
    return on_data_path<Endpoint>(ep, [&](Endpoint& endpoint) {
        return endpoint.post_receive({count, triplets}, cookie, flags);
    });
}

DAT_RETURN checked_rdma(Operation operation, DAT_EP_HANDLE ep, Buffers buffers, DAT_DTO_COOKIE cookie,
                        const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    return on_data_path<Endpoint>(ep, [&](Endpoint& endpoint) {
        const DAT_RMR_TRIPLET* target = remote_side(buffers, remote);
        return target != nullptr ? endpoint.post(rdma_request(operation, *target), buffers, cookie, flags)
                                 : invalid_argument(5);
    });
}

DAT_RETURN checked_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
    return on_data_path<EventDispatcher>(
        evd, [&](EventDispatcher& events) { return event != nullptr ? events.dequeue(*event) : invalid_argument(2); });
}

void add_transfer_calls(DAT_PROVIDER& table) {
    table.ep_post_send_with_invalidate_func = send_with_invalidate;
    table.ep_post_rdma_read_to_rmr_func = read_to_rmr;
    add_shared_queue_calls(table);
}

}  // namespace dapl::entry
