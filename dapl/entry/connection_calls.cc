#include "dapl/connection/connection_request.h"
#include "dapl/connection/service_point.h"
#include "dapl/entry/entry.h"

namespace dapl::entry {
namespace {

/// `listen(point)` starts it. In all four calls, the handle is the fifth argument.
template <class Listen>
DAT_RETURN create_point(Kind kind, DAT_IA_HANDLE ia, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags, DAT_HANDLE* handle,
                        Listen listen) {
    return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
        EventRoute events;
        if (evd == nullptr || !events.lead_to(adapter.anchor(), evd, DAT_EVD_CR_FLAG))
            return invalid_handle(DAT_INVALID_HANDLE_EVD_CR);
        if (flags != DAT_PSP_CONSUMER_FLAG && flags != DAT_PSP_PROVIDER_FLAG) return invalid_argument(4);
        if (handle == nullptr) return invalid_argument(5);
        Status status = create(std::make_unique<ServicePoint>(adapter, kind, events, flags), *handle, listen);
        // With no error class, as from the reference: consumers look for a free qualifier with ==.
        if (status.is(DAT_CONN_QUAL_IN_USE)) return DAT_CONN_QUAL_IN_USE;
        return status;
    });
}

DAT_RETURN create_public(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                         DAT_PSP_HANDLE* psp) {
    return create_point(DAT_HANDLE_TYPE_PSP, ia, evd, flags, psp,
                        [&](ServicePoint& point) { return point.listen(qualifier); });
}

DAT_RETURN create_public_anywhere(DAT_IA_HANDLE ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                                  DAT_PSP_HANDLE* psp) {
    return create_point(DAT_HANDLE_TYPE_PSP, ia, evd, flags, psp, [&](ServicePoint& point) -> Status {
        if (qualifier == nullptr) return invalid_argument(2);
        DAPL_TRY(point.listen_anywhere());
        *qualifier = point.qualifier();
        return Status::ok();
    });
}

DAT_RETURN create_reserved(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
                           DAT_RSP_HANDLE* rsp) {
    return create_point(DAT_HANDLE_TYPE_RSP, ia, evd, DAT_PSP_CONSUMER_FLAG, rsp, [&](ServicePoint& point) {
        auto* endpoint = point.adapter().child<Endpoint>(ep);
        return endpoint != nullptr ? point.listen_for(*endpoint, qualifier) : bad_handle(DAT_HANDLE_TYPE_EP);
    });
}

DAT_RETURN create_common(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address, DAT_EVD_HANDLE evd,
                         DAT_CSP_HANDLE* csp) {
    return create_point(DAT_HANDLE_TYPE_CSP, ia, evd, DAT_PSP_CONSUMER_FLAG, csp, [&](ServicePoint& point) -> Status {
        if (comm == nullptr) return invalid_argument(2);
        if (address == nullptr) return invalid_argument(3);
        return point.listen_at(*comm, Address::from(*address));
    });
}

DAT_RETURN accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT size, DAT_PVOID data) {
    return free_if<ConnectionRequest>(cr, [&](ConnectionRequest& request) -> Status {
        Adapter& adapter = request.adapter();
        auto* endpoint = adapter.child<Endpoint>(ep);
        if (endpoint == nullptr && ep != nullptr) return bad_handle(DAT_HANDLE_TYPE_EP);
        DAPL_TRY(check_private_data(adapter, size, data, adapter.capabilities().reply_private_data, 3));
        return request.accept(endpoint, bytes_of(size, data));
    });
}

DAT_RETURN reject(DAT_CR_HANDLE cr, DAT_COUNT size, DAT_PVOID data) {
    return free_if<ConnectionRequest>(cr, [&](ConnectionRequest& request) {
        DAPL_TRY(
            check_private_data(request.adapter(), size, data, request.adapter().capabilities().reject_private_data, 2));
        request.reject(bytes_of(size, data));
        return Status::ok();
    });
}

}  // namespace

void add_connection_calls(DAT_PROVIDER& table) {
    table.psp_create_func = create_public;
    table.psp_create_any_func = create_public_anywhere;
    table.psp_query_func = query<ServicePoint, &ServicePoint::describe_public, DAT_HANDLE_TYPE_PSP>;
    table.psp_free_func = free_unused<ServicePoint, DAT_NO_SUBTYPE, DAT_HANDLE_TYPE_PSP>;

    table.rsp_create_func = create_reserved;
    table.rsp_query_func = query<ServicePoint, &ServicePoint::describe_reserved, DAT_HANDLE_TYPE_RSP>;
    table.rsp_free_func = free_unused<ServicePoint, DAT_NO_SUBTYPE, DAT_HANDLE_TYPE_RSP>;

    table.csp_create_func = create_common;
    table.csp_query_func = query<ServicePoint, &ServicePoint::describe_common, DAT_HANDLE_TYPE_CSP>;
    table.csp_free_func = free_unused<ServicePoint, DAT_NO_SUBTYPE, DAT_HANDLE_TYPE_CSP>;

    table.cr_query_func = query<ConnectionRequest>;
    table.cr_accept_func = accept;
    table.cr_reject_func = reject;
    table.cr_handoff_func = [](DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier) {
        return free_if<ConnectionRequest>(cr, [&](ConnectionRequest& request) { return request.hand_off(qualifier); });
    };
}

}  // namespace dapl::entry
