#include "dapl/connection/service_point.h"
#include "dapl/entry/entry.h"

namespace dapl::entry {
namespace {

/// `position` is that of the attributes, which the handle follows.
Status create_endpoint(Adapter& adapter, DAT_EP_PARAM param, const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep,
                       int position) {
    EndpointSetup setup = EndpointSetup::with_defaults(adapter);
    param.ep_attr = attributes != nullptr ? *attributes : setup.attributes;
    DAPL_TRY(setup.apply(adapter, DAT_EP_FIELD_ALL, param, position));
    if (ep == nullptr) return invalid_argument(position + 1);
    return create(std::make_unique<Endpoint>(adapter), *ep,
                  [&](Endpoint& endpoint) { return endpoint.configure(setup); });
}

DAT_EP_PARAM with_handles(DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
                          DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq) {
    DAT_EP_PARAM param{};
    param.pz_handle = pz;
    param.recv_evd_handle = recv_evd;
    param.request_evd_handle = request_evd;
    param.connect_evd_handle = connect_evd;
    param.srq_handle = srq;
    return param;
}

DAT_RETURN create_plain(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
                        DAT_EVD_HANDLE connect_evd, const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep) {
    return on<Adapter>(ia, [&](Adapter& adapter) {
        return create_endpoint(adapter, with_handles(pz, recv_evd, request_evd, connect_evd, nullptr), attributes, ep,
                               6);
    });
}

DAT_RETURN create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
                           DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                           DAT_EP_HANDLE* ep) {
    return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
        if (ep != nullptr) *ep = nullptr;
        if (srq == nullptr) return bad_handle(DAT_HANDLE_TYPE_SRQ);
        return create_endpoint(adapter, with_handles(pz, recv_evd, request_evd, connect_evd, srq), attributes, ep, 7);
    });
}

/// The arguments that the three connecting calls share, from the timeout at `position` on.
Status check_connect(const Adapter& adapter, DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data, DAT_QOS qos,
                     int position) {
    if (timeout == 0) return invalid_argument(position);
    DAPL_TRY(check_private_data(adapter, size, data, adapter.capabilities().request_private_data, position + 1));
    return qos == DAT_QOS_BEST_EFFORT ? Status::ok() : not_supported;
}

DAT_RETURN connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                   DAT_COUNT size, DAT_PVOID data, DAT_QOS qos, DAT_CONNECT_FLAGS flags) {
    return on<Endpoint>(ep, [&](Endpoint& endpoint) -> Status {
        if (address == nullptr) return invalid_argument(2);
        DAPL_TRY(check_connect(endpoint.adapter(), timeout, size, data, qos, 4));
        if (flags != DAT_CONNECT_DEFAULT_FLAG) return not_supported;
        return endpoint.connect(Address::from(*address), qualifier, timeout, bytes_of(size, data));
    });
}

DAT_RETURN connect_like(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout, DAT_COUNT size,
                        DAT_PVOID data, DAT_QOS qos) {
    return on<Endpoint>(ep, [&](Endpoint& endpoint) -> Status {
        const auto* other = endpoint.adapter().child<Endpoint>(connected_ep);
        if (other == nullptr) return bad_handle(DAT_HANDLE_TYPE_EP);
        DAPL_TRY(check_connect(endpoint.adapter(), timeout, size, data, qos, 3));
        return endpoint.connect_like(*other, timeout, bytes_of(size, data));
    });
}

DAT_RETURN connect_common(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout, DAT_COUNT size,
                          DAT_PVOID data) {
    return on<Endpoint>(ep, [&](Endpoint& endpoint) -> Status {
        if (address == nullptr) return invalid_argument(2);
        DAPL_TRY(check_connect(endpoint.adapter(), timeout, size, data, DAT_QOS_BEST_EFFORT, 3));
        const Address remote = Address::from(*address);
        return endpoint.connect(remote, ServicePoint::port_of(endpoint.adapter(), remote), timeout,
                                bytes_of(size, data));
    });
}

DAT_RETURN get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle, DAT_BOOLEAN* request_idle) {
    return on<Endpoint>(ep, [&](Endpoint& endpoint) {
        endpoint.queues().collect();
        if (state != nullptr) *state = endpoint.state();
        if (recv_idle != nullptr) *recv_idle = endpoint.queues().posted_receives() == 0 ? DAT_TRUE : DAT_FALSE;
        if (request_idle != nullptr) *request_idle = endpoint.queues().has_no_requests() ? DAT_TRUE : DAT_FALSE;
        return Status::ok();
    });
}

DAT_RETURN query_receives(DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span) {
    return on<Endpoint>(ep, [&](Endpoint& endpoint) {
        endpoint.queues().collect();
        // Messages arrive in order, so the buffers leave no gaps, and the two numbers are the same.
        for (DAT_COUNT* result : {buffers, span}) {
            if (result != nullptr) *result = static_cast<DAT_COUNT>(endpoint.queues().posted_receives());
        }
        return Status::ok();
    });
}

}  // namespace

void add_endpoint_calls(DAT_PROVIDER& table) {
    table.ep_create_func = create_plain;
    table.ep_create_with_srq_func = create_with_srq;
    table.ep_connect_func = connect;
    table.ep_dup_connect_func = connect_like;
    table.ep_common_connect_func = connect_common;
    table.ep_get_status_func = get_status;
    table.ep_recv_query_func = query_receives;
    table.ep_query_func = query<Endpoint>;
    table.ep_modify_func = [](DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
        return on<Endpoint>(ep, [&](Endpoint& endpoint) {
            return param != nullptr ? endpoint.modify(mask, *param) : invalid_argument(3);
        });
    };
    table.ep_set_watermark_func = method<Endpoint, &Endpoint::set_watermarks>;
    table.ep_disconnect_func = [](DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
        return on<Endpoint>(ep, [&](Endpoint& endpoint) { return endpoint.connection().disconnect(flags); });
    };
    table.ep_reset_func = method<Endpoint, &Endpoint::reset>;
    table.ep_free_func = [](DAT_EP_HANDLE ep) {
        return free_if<Endpoint>(ep, [](Endpoint& endpoint) -> Status {
            if (endpoint.is_in_use()) return endpoint.wrong_state();
            endpoint.revoke();  // So every post that has succeeded gets its event.
            endpoint.prepare_to_free();
            return Status::ok();
        });
    };
}

}  // namespace dapl::entry
