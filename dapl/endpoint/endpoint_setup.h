// What a consumer chooses for an EP, and the rules for choosing it.
#pragma once

#include "dapl/events/event_dispatcher.h"

namespace dapl {

class ProtectionZone;
class SharedReceiveQueue;

/// Any of the objects may be null.
struct EndpointSetup {
    ProtectionZone* pz{};
    EventDispatcher* receive_events{};
    EventDispatcher* request_events{};
    EventRoute connection_events;
    SharedReceiveQueue* srq{};
    DAT_EP_ATTR attributes{};

    static EndpointSetup with_defaults(const Adapter& adapter);

    /// As with the reference, every other service type stands for a reliable connection.
    [[nodiscard]] bool is_datagram() const {
        return static_cast<int>(attributes.service_type) == static_cast<int>(DAT_IB_SERVICE_TYPE_UD);
    }

    /// Takes the fields of `param` that `mask` selects, and checks the result. Bad attributes are
    /// reported as argument number `position`.
    Status apply(Adapter& adapter, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& param, int position);

    /// The QP that this needs. There must be a PZ.
    [[nodiscard]] transport::QpAttr qp_attr(Object* owner, const DAT_IA_ATTR& limits) const;

private:
    void apply_attributes(DAT_EP_PARAM_MASK mask, const DAT_EP_ATTR& given);
    Status check(const Adapter& adapter, int position) const;
};

}  // namespace dapl
