#include "providers/openib/device.h"

#include "dat/common/settings.h"
#include "providers/openib/capabilities.h"
#include "providers/openib/memory.h"
#include "providers/openib/queue_pair.h"

namespace dapl::openib {

using transport::Fault;

constexpr std::chrono::seconds removal_interval{1};

Device::Device(transport::Host& host)
    : host_{host},
      async_watch_{host.reactor(), call<&Device::on_async_event>(this)},
      removal_timer_{host.reactor(), call<&Device::look_for_removal>(this)} {}

Status Device::start(std::unique_ptr<Manager> manager, const char* manager_name, uint32_t inline_default) {
    manager_ = std::move(manager);
    capabilities_ = capabilities_of(port_, manager_name);
    manager_->describe(capabilities_);
    inline_limit_ = dat::setting("DAPL_MAX_INLINE", inline_default);
    DAPL_TRY(make_nonblocking(port_.context()->async_fd, port_.name()));
    if (!port_.reports_removal()) removal_timer_.start(removal_interval);
    return async_watch_.start(port_.context()->async_fd);
}

Status Device::unused_completion_queue(ibv_cq*& queue) {
    if (!unused_queue_) unused_queue_.reset(ibv_create_cq(port_.context(), 1, nullptr, nullptr, 0));
    queue = unused_queue_.get();
    return unused_queue_ ? Status::ok() : port_.failed("ibv_create_cq", errno, DAT_RESOURCE_TEVD);
}

Status Device::create_zone(std::unique_ptr<transport::Zone>& zone) {
    return transport::make<Zone>(zone, std::tie(*this));
}

Status Device::create_completion_queue(void* owner, uint32_t length,
                                       std::unique_ptr<transport::CompletionQueue>& queue) {
    return transport::make<CompletionQueue>(queue, std::tie(port_, host_), owner, length);
}

Status Device::create_queue_pair(const transport::QueuePairSetup& setup,
                                 std::unique_ptr<transport::QueuePair>& queue_pair) {
    return transport::make<QueuePair>(queue_pair, std::tie(*this), setup);
}

/// Mellanox's drivers announce a removal. Some others, soft-RoCE among them, only wait for their users to close.
void Device::look_for_removal() { port_.has_gone() ? lose_device() : removal_timer_.start(removal_interval); }

void Device::lose_device() {
    async_watch_.stop();
    removal_timer_.stop();
    log(Level::error, "%s has failed or been removed", port_.name());
    host_.fault(Fault::device_lost, nullptr);
}

void Device::on_async_event() {
    ibv_async_event event{};
    if (ibv_get_async_event(port_.context(), &event) != 0) {
        if (errno != EAGAIN && errno != EINTR) lose_device();
        return;
    }
    // The event's object cannot go before we return, since freeing it takes the lock.
    ibv_ack_async_event(&event);

    // The connection manager's own queues have no owner.
    const auto report = [&](Fault fault, void* owner) {
        log(Level::warn, "%s reports: %s", port_.name(), ibv_event_type_str(event.event_type));
        if (owner != nullptr || fault == Fault::port_down) host_.fault(fault, owner);
    };
    switch (event.event_type) {
        case IBV_EVENT_DEVICE_FATAL: return lose_device();
        case IBV_EVENT_CQ_ERR: return report(Fault::completion_overrun, event.element.cq->cq_context);
        case IBV_EVENT_QP_FATAL:
        case IBV_EVENT_QP_REQ_ERR:
        case IBV_EVENT_QP_ACCESS_ERR: return report(Fault::queue_pair_broken, event.element.qp->qp_context);
        case IBV_EVENT_SRQ_ERR: return report(Fault::shared_queue_broken, event.element.srq->srq_context);
        case IBV_EVENT_SRQ_LIMIT_REACHED: return host_.fault(Fault::low_watermark, event.element.srq->srq_context);
        case IBV_EVENT_PORT_ERR:
            if (event.element.port_num == port_.number()) report(Fault::port_down, nullptr);
            return;
        default: log(Level::debug, "%s reports: %s", port_.name(), ibv_event_type_str(event.event_type));
    }
}

}  // namespace dapl::openib
