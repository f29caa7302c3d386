// The rarer posts, and the SRQ.
#include "dapl/entry/data_calls.h"
#include "dapl/memory/remote_region.h"

namespace dapl::entry {
namespace {

using transport::Operation;

DAT_RETURN send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                                DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT context) {
    const Operation operation = invalidate == DAT_FALSE ? Operation::send : Operation::send_invalidate;
    return post(ep, {.operation = operation, .rkey = context}, {count, triplets}, cookie, flags);
}

DAT_RETURN read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                       const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags) {
    DAT_LMR_TRIPLET segment{};
    const DAT_RETURN result = on_data_path<Endpoint>(ep, [&](Endpoint& endpoint) -> Status {
        if (local == nullptr) return invalid_argument(2);
        if (remote == nullptr) return invalid_argument(4);
        return RemoteRegion::translate(endpoint.hca(), *local, segment);
    });
    if (result != DAT_SUCCESS || remote == nullptr) return result;
    return post(ep, rdma_request(Operation::read, *remote), {1, &segment}, cookie, flags);
}

/// Trades the object's lock for the adapter's, runs `body(object)` if the object still exists, and trades back.
template <class T, class Body>
DAT_RETURN as_control_call(T& object, Body body) {
    DAT_HANDLE handle = object.handle();
    const auto unlocked = let_go_of(object.lock());
    return on<T>(handle, body);
}

}  // namespace

DAT_RETURN post_after_control_call(Endpoint& endpoint, transport::Request&& request, Buffers buffers, Cookie cookie,
                                   DAT_COMPLETION_FLAGS flags) {
    return as_control_call(endpoint, [&](Endpoint& same) {
        const std::scoped_lock lock{same.lock()};
        return same.queues().accepts(request.operation)
                   ? same.queues().post<transport::Qp>(request, buffers, cookie, flags)
                   : same.queues().refuse(request.operation);
    });
}

DAT_RETURN post_to_full_queue(SharedReceiveQueue& queue, Buffers buffers, Cookie cookie) {
    return as_control_call(queue, [&](SharedReceiveQueue& same) {
        same.collect();
        const std::scoped_lock lock{same.lock()};
        return same.has_room() ? same.post<transport::Srq>(buffers, cookie) : same.refuse();
    });
}

void add_transfer_calls(DAT_PROVIDER& table) {
    table.ep_post_send_with_invalidate_func = send_with_invalidate;
    table.ep_post_rdma_read_to_rmr_func = read_to_rmr;
    table.srq_create_func = [](DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes, DAT_SRQ_HANDLE* srq) {
        return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
            auto* found = adapter.child<ProtectionZone>(pz);
            if (found == nullptr) return bad_handle(DAT_HANDLE_TYPE_PZ);
            if (attributes == nullptr) return invalid_argument(3);
            if (srq == nullptr) return invalid_argument(4);
            return create(std::make_unique<SharedReceiveQueue>(adapter, *found), *srq,
                          [&](SharedReceiveQueue& queue) { return queue.open(*attributes); });
        });
    };
    table.srq_query_func = query<SharedReceiveQueue>;
    table.srq_resize_func = method<SharedReceiveQueue, &SharedReceiveQueue::resize>;
    table.srq_set_lw_func = method<SharedReceiveQueue, &SharedReceiveQueue::set_low_watermark>;
    table.srq_free_func = free_unused<SharedReceiveQueue, DAT_INVALID_STATE_SRQ_IN_USE>;
}

}  // namespace dapl::entry
