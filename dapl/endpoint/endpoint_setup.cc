#include "dapl/endpoint/endpoint_setup.h"

#include "dapl/endpoint/shared_receive_queue.h"

namespace dapl {

EndpointSetup EndpointSetup::with_defaults(const Adapter& adapter) {
    const DAT_IA_ATTR& limits = adapter.limits();
    EndpointSetup setup;
    DAT_EP_ATTR& attributes = setup.attributes;
    attributes.max_message_size = limits.max_message_size;
    attributes.max_rdma_size = limits.max_rdma_size;
    attributes.recv_completion_flags = attributes.request_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG;
    attributes.max_recv_dtos = attributes.max_request_dtos = std::min(16, limits.max_dto_per_ep);
    attributes.max_recv_iov = attributes.max_request_iov = std::min(16, limits.max_iov_segments_per_dto);
    attributes.max_rdma_read_iov = std::min(16, limits.max_iov_segments_per_rdma_read);
    attributes.max_rdma_write_iov = std::min(16, limits.max_iov_segments_per_rdma_write);
    attributes.max_rdma_read_in = std::min(4, limits.max_rdma_read_per_ep_in);
    attributes.max_rdma_read_out = std::min(4, limits.max_rdma_read_per_ep_out);
    attributes.srq_soft_hw = DAT_HW_DEFAULT;
    return setup;
}

Status EndpointSetup::apply(Adapter& adapter, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& param, int position) {
    const auto take = [&]<class T>(DAT_EP_PARAM_MASK field, DAT_HANDLE handle, T*& object) {
        if ((mask & field) == 0) return true;
        object = adapter.child<T>(handle);
        return object != nullptr || handle == nullptr;
    };
    const auto take_evd = [&](DAT_EP_PARAM_MASK field, DAT_HANDLE handle, EventDispatcher*& events) {
        return take(field, handle, events) && (events == nullptr || events->takes(DAT_EVD_DTO_FLAG));
    };

    if (!take(DAT_EP_FIELD_PZ_HANDLE, param.pz_handle, pz)) return invalid_handle(DAT_INVALID_HANDLE_PZ);
    if (!take_evd(DAT_EP_FIELD_RECV_EVD_HANDLE, param.recv_evd_handle, receive_events)) {
        return invalid_handle(DAT_INVALID_HANDLE_EVD_RECV);
    }
    if (!take_evd(DAT_EP_FIELD_REQUEST_EVD_HANDLE, param.request_evd_handle, request_events)) {
        return invalid_handle(DAT_INVALID_HANDLE_EVD_REQUEST);
    }
    if ((mask & DAT_EP_FIELD_CONNECT_EVD_HANDLE) != 0 &&
        !connection_events.lead_to(adapter.anchor(), param.connect_evd_handle, DAT_EVD_CONNECTION_FLAG)) {
        return invalid_handle(DAT_INVALID_HANDLE_EVD_CONN);
    }
    if (!take(DAT_EP_FIELD_SRQ_HANDLE, param.srq_handle, srq)) return invalid_handle(DAT_INVALID_HANDLE_SRQ);
    apply_attributes(mask, param.ep_attr);
    return check(adapter, position);
}

void EndpointSetup::apply_attributes(DAT_EP_PARAM_MASK mask, const DAT_EP_ATTR& given) {
    // The fields' bits are consecutive, in the order of the structure. No named attribute is
    // defined, so the lists at the end are kept for queries, and never read.
    DAT_EP_PARAM_MASK field = DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE;
    const auto take = [&](auto member) {
        if ((mask & field) != 0) attributes.*member = given.*member;
        field <<= 1;
    };
    take(&DAT_EP_ATTR::service_type);
    take(&DAT_EP_ATTR::max_message_size);
    take(&DAT_EP_ATTR::max_rdma_size);
    take(&DAT_EP_ATTR::qos);
    take(&DAT_EP_ATTR::recv_completion_flags);
    take(&DAT_EP_ATTR::request_completion_flags);
    take(&DAT_EP_ATTR::max_recv_dtos);
    take(&DAT_EP_ATTR::max_request_dtos);
    take(&DAT_EP_ATTR::max_recv_iov);
    take(&DAT_EP_ATTR::max_request_iov);
    take(&DAT_EP_ATTR::max_rdma_read_in);
    take(&DAT_EP_ATTR::max_rdma_read_out);
    take(&DAT_EP_ATTR::srq_soft_hw);
    take(&DAT_EP_ATTR::max_rdma_read_iov);
    take(&DAT_EP_ATTR::max_rdma_write_iov);
    take(&DAT_EP_ATTR::ep_transport_specific_count);
    take(&DAT_EP_ATTR::ep_transport_specific);
    take(&DAT_EP_ATTR::ep_provider_specific_count);
    take(&DAT_EP_ATTR::ep_provider_specific);
}

Status EndpointSetup::check(const Adapter& adapter, int position) const {
    if ((attributes.recv_completion_flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0) return invalid_argument(position);
    if (is_datagram() && !adapter.capabilities().datagrams) {
        return fail(not_supported, "%s has no datagram endpoints", adapter.name());
    }

    struct Bound {
        const char* name;
        int64_t value;
        int64_t max;
    };
    const DAT_IA_ATTR& limits = adapter.limits();
    // The counts of reads may be negative, and so may those of a queue that the EP does not have.
    const auto count = [](DAT_COUNT value, bool is_used) { return is_used ? value : std::max(value, 0); };
    const bool has_receives = receive_events != nullptr && srq == nullptr;
    for (const auto& [name, value, max] : {
             Bound{"max_message_size", attributes.max_message_size,
                   is_datagram() ? adapter.capabilities().mtu : limits.max_message_size},
             Bound{"max_rdma_size", attributes.max_rdma_size, limits.max_rdma_size},
             Bound{"max_recv_dtos", count(attributes.max_recv_dtos, has_receives), limits.max_dto_per_ep},
             Bound{"max_request_dtos", attributes.max_request_dtos, limits.max_dto_per_ep},
             Bound{"max_recv_iov", count(attributes.max_recv_iov, has_receives), limits.max_iov_segments_per_dto},
             Bound{"max_request_iov", attributes.max_request_iov, limits.max_iov_segments_per_dto},
             Bound{"max_rdma_read_in", std::max(attributes.max_rdma_read_in, 0), limits.max_rdma_read_per_ep_in},
             Bound{"max_rdma_read_out", std::max(attributes.max_rdma_read_out, 0), limits.max_rdma_read_per_ep_out},
         }) {
        if (value < 0 || value > max) {
            return fail(invalid_argument(position), "an EP's %s is %ld, and %s allows 0 to %ld", name, value,
                        adapter.name(), max);
        }
    }
    return Status::ok();
}

transport::QpAttr EndpointSetup::qp_attr(Object* owner, const DAT_IA_ATTR& limits) const {
    transport::QpAttr setup;
    setup.owner = owner;
    setup.pd = &pz->pd();
    setup.is_datagram = is_datagram();

    setup.requests = {1, 1};
    setup.min_send_sge = 1;
    if (request_events != nullptr) {
        setup.send_cq = request_events->cq();
        setup.requests = {static_cast<uint32_t>(std::max(attributes.max_request_dtos, 1)),
                          static_cast<uint32_t>(std::max(attributes.max_request_iov, 1))};
        setup.min_send_sge = setup.requests.segments;
        // The reference ignores the two RDMA counts, so consumers leave anything in them.
        for (const DAT_COUNT count : {attributes.max_rdma_read_iov, attributes.max_rdma_write_iov}) {
            if (count > 0 && count <= limits.max_iov_segments_per_dto) {
                setup.requests.segments = std::max(setup.requests.segments, static_cast<uint32_t>(count));
            }
        }
    }

    if (receive_events != nullptr) setup.recv_cq = receive_events->cq();
    if (srq != nullptr) {
        setup.srq = &srq->queue();
    } else if (receive_events != nullptr) {
        setup.receives = {static_cast<uint32_t>(attributes.max_recv_dtos),
                          static_cast<uint32_t>(std::max(attributes.max_recv_iov, 1))};
    }
    return setup;
}

}  // namespace dapl
