#include "providers/openib/device.h"

#include <cstring>

#include "providers/openib/capabilities.h"
#include "providers/openib/memory.h"
#include "providers/openib/queue_pair.h"
#include "providers/openib/settings.h"

namespace dapl::openib {

using transport::Fault;

constexpr std::chrono::seconds removal_interval{1};
constexpr std::chrono::seconds port_retry_delay{1};

Device::Device(transport::Host& host)
    : host_{host},
      async_watch_{host.reactor(), call<&Device::catch_up>(this)},
      removal_timer_{host.reactor(), call<&Device::look_for_removal>(this)},
      port_timer_{host.reactor(), call<&Device::follow_port>(this)} {}

Status Device::start(std::unique_ptr<Manager> manager, const char* manager_name, uint32_t inline_default) {
    manager_ = std::move(manager);
    capabilities_ = capabilities_of(port_, manager_name);
    manager_->describe(capabilities_);
    identity_ = {port_.attributes().lid, port_.pkey_index(), port_.gids().preferred(gid_for(capabilities_.address))};
    inline_limit_ = setting("DAPL_MAX_INLINE", inline_default);
    DAPL_TRY(make_nonblocking(port_.context()->async_fd, port_.name()));
    if (!port_.reports_removal()) removal_timer_.start(removal_interval);
    return async_watch_.start(port_.context()->async_fd);
}

Status Device::unused_cq(Cq*& queue) {
    if (!unused_cq_) DAPL_TRY(transport::make<Cq>(unused_cq_, std::tie(port_, host_.reactor()), nullptr, 1));
    queue = unused_cq_.get();
    return Status::ok();
}

Status Device::alloc_pd(std::unique_ptr<transport::Pd>& pd) { return transport::make<Pd>(pd, std::tie(*this)); }

Status Device::create_cq(void* owner, Callback /*on_notify*/, uint32_t length, std::unique_ptr<transport::Cq>& queue) {
    return transport::make<Cq>(queue, std::tie(port_, host_.reactor()), owner, length);
}

Status Device::create_qp(const transport::QpAttr& setup, std::unique_ptr<transport::Qp>& qp) {
    return transport::make<Qp>(qp, std::tie(*this), setup);
}

/// Mellanox's drivers announce a removal. Some others, soft-RoCE among them, only wait for their users to close.
void Device::look_for_removal() {
    if (port_.has_gone()) return lose_device();
    removal_timer_.start(removal_interval);
}

void Device::lose_device() {
    is_lost_ = true;
    async_watch_.stop();
    removal_timer_.stop();
    port_timer_.stop();
    log(Level::error, "%s has failed or been removed", port_.name());
    host_.fault(Fault::device_lost, nullptr);
}

void Device::follow_port() {
    port_timer_.start(port_retry_delay);
    if (!port_.refresh()) return;
    port_timer_.stop();
    if (port_.attributes().state != IBV_PORT_ACTIVE) return;

    const Address published = capabilities_.address;
    manager_->on_port_change();
    manager_->describe(capabilities_);
    if (std::memcmp(&published.v6, &capabilities_.address.v6, sizeof published.v6) != 0)
        host_.fault(Fault::address_changed, nullptr);

    // New connections use what the port has now. Those that exist, and addresses that were handed out, do not.
    const Identity before = identity_;
    identity_ = {port_.attributes().lid, port_.pkey_index(), before.gid, port_.gids().find(before.gid) != nullptr};
    const bool sends_gid =
        !port_.is_iwarp() && (port_.is_ethernet() || port_.needs_grh() || port_.settings().global_routing);
    const auto report = [&](const char* what) {
        log(Level::error,
            "port %u of %s has lost the %s that its peers know: connect again, with the address from dat_ia_query",
            port_.number(), port_.name(), what);
        host_.fault(Fault::address_lost, nullptr);
    };
    if (identity_.lid != before.lid) return report("LID");
    if (identity_.pkey_index != before.pkey_index) return report("P_Key index");
    if (sends_gid && before.has_gid && !identity_.has_gid) report("GID");
}

void Device::catch_up() {
    while (!is_lost_) {
        ibv_async_event event{};
        if (ibv_get_async_event(port_.context(), &event) != 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ENOMEM) lose_device();
            return;
        }
        // The event's object cannot go before we return, since freeing it takes the lock.
        ibv_ack_async_event(&event);
        on_async_event(event);
    }
}

void Device::on_async_event(const ibv_async_event& event) {
    const auto announce = [&](Level level) {
        log(level, "%s reports: %s", port_.name(), ibv_event_type_str(event.event_type));
    };
    // The connection manager's own queues have no owner, and nor have those that outlive theirs.
    const auto report = [&](Fault fault, void* owner, Level level = Level::warn) {
        announce(level);
        if (owner != nullptr) host_.fault(fault, owner);
    };
    // An EP logs this itself, with its peer.
    const auto report_qp = [&](Fault fault) {
        void* owner = event.element.qp->qp_context;
        report(fault, owner, owner != nullptr ? Level::info : Level::warn);
    };
    switch (event.event_type) {
        case IBV_EVENT_DEVICE_FATAL: return lose_device();
        case IBV_EVENT_CQ_ERR: return report(Fault::cq_overrun, event.element.cq->cq_context);
        case IBV_EVENT_QP_FATAL: return report_qp(Fault::qp_error);
        case IBV_EVENT_QP_REQ_ERR: return report_qp(Fault::qp_bad_request);
        case IBV_EVENT_QP_ACCESS_ERR: return report_qp(Fault::qp_access_error);
        case IBV_EVENT_QP_LAST_WQE_REACHED:
            raises_last_wqe_ = true;
            before_last_wqe_.erase(event.element.qp);
            return;
        case IBV_EVENT_SRQ_ERR: return report(Fault::srq_error, event.element.srq->srq_context);
        case IBV_EVENT_SRQ_LIMIT_REACHED: return report(Fault::srq_limit, event.element.srq->srq_context, Level::debug);
        case IBV_EVENT_PORT_ERR:
        case IBV_EVENT_PORT_ACTIVE:
            if (event.element.port_num != port_.number()) return;
            announce(Level::warn);
            if (event.event_type == IBV_EVENT_PORT_ERR) host_.fault(Fault::port_down, nullptr);
            return follow_port();
        case IBV_EVENT_LID_CHANGE:
        case IBV_EVENT_GID_CHANGE:
        case IBV_EVENT_PKEY_CHANGE:
        case IBV_EVENT_SM_CHANGE:
        case IBV_EVENT_CLIENT_REREGISTER:
            announce(Level::debug);
            if (event.element.port_num == port_.number()) follow_port();
            return;
        default: announce(Level::debug);
    }
}

}  // namespace dapl::openib
