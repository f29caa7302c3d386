// What an HCA does with the completions and the faults that its device reports.
#include "dapl/endpoint/endpoint.h"
#include "dapl/transfer/shared_receive_queue.h"

namespace dapl {

void Hca::complete(const transport::Completion& completion) {
    const WorkTable::Slot& slot = work_.slot_of(completion.id);
    if (slot.queue != nullptr) return slot.queue->retire(completion);
    if (slot.shared != nullptr) slot.shared->retire(completion);
}

void Hca::count(DAT_IA_COUNTERS counter) {
    for (Object& each : objects_[DAT_HANDLE_TYPE_IA]) each.adapter().count(counter);
}

void Hca::report_to_every_adapter(DAT_COUNT reason) {
    count(DCNT_IA_ASYNC_ERROR);
    for (Object& each : objects_[DAT_HANDLE_TYPE_IA])
        each.adapter().post_async(DAT_ASYNC_ERROR_IA_CATASTROPHIC, each.adapter().public_handle(), reason);
}

void Hca::fault(transport::Fault fault, void* owner) {
    using transport::Fault;
    switch (fault) {
        case Fault::device_lost:
            is_lost_ = true;
            report_to_every_adapter(DAT_IA_CATASTROPHIC_ERROR);
            for (Object& each : objects_[DAT_HANDLE_TYPE_EP]) static_cast<Endpoint&>(each).break_connection();
            break;
        case Fault::address_changed: attributes_->set_address(capabilities_->address); break;
        case Fault::port_down:
        case Fault::address_lost: report_to_every_adapter(DAT_IA_OTHER_ERROR); break;
        case Fault::cq_overrun: {
            auto& events = *static_cast<EventDispatcher*>(owner);
            events.adapter().count(DCNT_IA_ASYNC_CQ_ERROR);
            events.adapter().post_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, events.handle(), DAT_EVD_OVERFLOW_ERROR);
            for (Object& each : objects_[DAT_HANDLE_TYPE_EP]) {
                auto& endpoint = static_cast<Endpoint&>(each);
                if (endpoint.completes_into(events)) endpoint.break_connection();
            }
            break;
        }
        case Fault::qp_error: static_cast<Endpoint*>(owner)->on_device_error(); break;
        case Fault::srq_error: static_cast<SharedReceiveQueue*>(owner)->on_device_error(); break;
        case Fault::srq_limit: static_cast<SharedReceiveQueue*>(owner)->on_low_watermark(); break;
    }
}

}  // namespace dapl
