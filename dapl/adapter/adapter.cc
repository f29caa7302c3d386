#include "dapl/adapter/adapter.h"

#include "dapl/endpoint/endpoint.h"
#include "dapl/events/event_dispatcher.h"
#include "dapl/events/notifier.h"
#include "dapl/memory/local_region.h"
#include "dapl/transfer/shared_receive_queue.h"

namespace dapl {

namespace {

/// Each kind comes before those that it uses. A bound window holds on to its queue pair.
constexpr std::array destruction_order{DAT_HANDLE_TYPE_CR,  DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP,
                                       DAT_HANDLE_TYPE_CSP, DAT_HANDLE_TYPE_RMR, DAT_HANDLE_TYPE_EP,
                                       DAT_HANDLE_TYPE_SRQ, DAT_HANDLE_TYPE_LMR, DAT_HANDLE_TYPE_PZ,
                                       DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_CNO};

struct LifeCounters {
    Kind kind;
    DAT_IA_COUNTERS made;
    DAT_IA_COUNTERS freed;
};

constexpr std::array<LifeCounters, 8> life_counters{{
    {DAT_HANDLE_TYPE_PZ, DCNT_IA_PZ_CREATE, DCNT_IA_PZ_FREE},
    {DAT_HANDLE_TYPE_LMR, DCNT_IA_LMR_CREATE, DCNT_IA_LMR_FREE},
    {DAT_HANDLE_TYPE_RMR, DCNT_IA_RMR_CREATE, DCNT_IA_RMR_FREE},
    {DAT_HANDLE_TYPE_PSP, DCNT_IA_PSP_CREATE, DCNT_IA_PSP_FREE},
    {DAT_HANDLE_TYPE_RSP, DCNT_IA_RSP_CREATE, DCNT_IA_RSP_FREE},
    {DAT_HANDLE_TYPE_EVD, DCNT_IA_EVD_CREATE, DCNT_IA_EVD_FREE},
    {DAT_HANDLE_TYPE_EP, DCNT_IA_EP_CREATE, DCNT_IA_EP_FREE},
    {DAT_HANDLE_TYPE_SRQ, DCNT_IA_SRQ_CREATE, DCNT_IA_SRQ_FREE},
}};

}  // namespace

Adapter::Adapter(const AdapterLine& line)
    : OwnedAnchor{make_anchor(line.table)}, Object{*this, *get(), handle_kind}, line_{line}, reactor_{anchor().lock} {}

void Adapter::revoke_handles() {
    revoke();
    if (own_async_) own_async_->revoke();
    const std::scoped_lock lock{children_lock_};
    for (auto& list : children_) {
        for (Object& each : list) each.revoke();
    }
}

void Adapter::send_callers_away() {
    while (anchor().visitors > 0) std::this_thread::sleep_for(std::chrono::microseconds{50});
    const std::scoped_lock lock{reactor_};
    revoke_handles();  // A visitor may have made an LMR.
    if (own_async_) own_async_->dismiss_waiter();
    for (Object& each : children_[DAT_HANDLE_TYPE_EVD]) static_cast<EventDispatcher&>(each).dismiss_waiter();
    for (Object& each : children_[DAT_HANDLE_TYPE_CNO]) static_cast<Notifier&>(each).dismiss_waiters();
}

Adapter::~Adapter() {
    // The waiters go first, since a CNO's agent may be one, on the service thread.
    send_callers_away();
    reactor_.stop();

    const std::scoped_lock lock{reactor_};
    revoke_handles();  // The service thread may have made a CR.
    if (inbox_) inbox_->close();
    async_route_ = {};
    own_async_.reset();
    for (const Kind kind : destruction_order) {
        while (!children_[kind].empty()) destroy(children_[kind].front());
    }
    device_.reset();
}

Status Adapter::open(DAT_COUNT async_length, DAT_EVD_HANDLE& async_evd) {
    if (line_.parameters.empty()) {
        return fail(error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE), "its line names no device or interface");
    }
    DAPL_TRY(reactor_.open());
    DAPL_TRY(transport::open_device(*this, line_.parameters, device_));
    capabilities_ = &device_->capabilities();
    attributes_ = std::make_unique<Attributes>(*capabilities_, line_.info);
    DAPL_TRY(bells_.open());
    inbox_ = std::make_shared<Inbox>(*this);
    DAPL_TRY(inbox_->open());
    DAPL_TRY(open_async(async_length, async_evd));
    DAPL_TRY(reactor_.start());
    async_evd = async_handle();
    return Status::ok();
}

Status Adapter::open_async(DAT_COUNT length, DAT_EVD_HANDLE evd) {
    if (evd == DAT_EVD_ASYNC_EXISTS) return Status::ok();
    if (evd == nullptr) {
        if (length <= 0) return fail(invalid_argument(2), "the length of the async EVD is %d", length);
        own_async_ = std::make_unique<EventDispatcher>(*this, DAT_EVD_ASYNC_FLAG);
        DAPL_TRY(own_async_->open(std::min(length, limits().max_evd_qlen)));
        own_async_->count_user(handle_kind, 1);
        evd = own_async_->handle();
    }
    if (async_route_.lead_to(*this, evd, DAT_EVD_ASYNC_FLAG)) return Status::ok();
    return fail(invalid_handle(DAT_INVALID_HANDLE_EVD_ASYNC),
                "the async EVD is neither null nor that of an open adapter");
}

EventDispatcher* Adapter::find_dispatcher(DAT_EVD_HANDLE evd) {
    if (evd == handle_of(own_async_.get())) return own_async_.get();
    for (Object& each : children_[DAT_HANDLE_TYPE_EVD]) {
        if (each.handle() == evd) return &static_cast<EventDispatcher&>(each);
    }
    return nullptr;
}

Status Adapter::begin_close(DAT_CLOSE_FLAGS flags) {
    if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG) return invalid_argument(2);
    if (reactor_.is_this_thread()) {
        return fail(invalid_state(DAT_INVALID_STATE_IA_IN_USE), "a CNO agent cannot close its own adapter, %s", name());
    }
    if (flags == DAT_CLOSE_GRACEFUL_FLAG) DAPL_TRY(check_unused(DAT_INVALID_STATE_IA_IN_USE));
    revoke_handles();
    return Status::ok();
}

DAT_IA_HANDLE Adapter::public_handle() {
    DAT_IA_HANDLE index = nullptr;
    return dats_get_ia_handle(handle(), &index) == DAT_SUCCESS ? index : handle();
}

void Adapter::link(Object& child) {
    for (const auto& each : life_counters) {
        if (each.kind == child.kind()) count(each.made);
    }
    // The consumer did not make the requests that arrive, so they do not hold up its close.
    if (child.kind() != DAT_HANDLE_TYPE_CR) count_user(child.kind(), 1);
    const std::scoped_lock lock{children_lock_};
    children_[child.kind()].push_back(child);
}

void Adapter::destroy(Object& child) {
    const std::unique_ptr<Object> owner{&child};
    child.revoke();
    for (const auto& each : life_counters) {
        if (each.kind == child.kind()) count(each.freed);
    }
    if (child.kind() != DAT_HANDLE_TYPE_CR) count_user(child.kind(), -1);
    const std::scoped_lock lock{children_lock_};
    child.unlink();
}

LocalRegion* Adapter::find_region(DAT_UINT32 DAT_LMR_PARAM::*context, DAT_UINT32 value) {
    const std::scoped_lock lock{children_lock_};
    for (Object& each : children_[DAT_HANDLE_TYPE_LMR]) {
        auto& region = static_cast<LocalRegion&>(each);
        if (region.describe().*context == value) return &region;
    }
    return nullptr;
}

void Adapter::post_async(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason) {
    DAT_EVENT event{};
    event.event_number = number;
    event.event_data.asynch_error_event_data = {subject, reason};
    async_route_.post(event);
}

void Adapter::complete(const transport::Completion& completion) {
    const WorkTable::Slot& slot = work_.slot_of(completion.id);
    if (slot.queue != nullptr) return slot.queue->retire(completion);
    if (slot.shared != nullptr) slot.shared->retire(completion);
}

void Adapter::fault(transport::Fault fault, void* owner) {
    using transport::Fault;
    switch (fault) {
        case Fault::device_lost:
            count(DCNT_IA_ASYNC_ERROR);
            post_async(DAT_ASYNC_ERROR_IA_CATASTROPHIC, public_handle(), DAT_IA_CATASTROPHIC_ERROR);
            for (Object& each : children_[DAT_HANDLE_TYPE_EP]) static_cast<Endpoint&>(each).break_connection();
            break;
        case Fault::address_changed: attributes_->set_address(capabilities_->address); break;
        case Fault::port_down:
        case Fault::address_lost:
            count(DCNT_IA_ASYNC_ERROR);
            post_async(DAT_ASYNC_ERROR_IA_CATASTROPHIC, public_handle(), DAT_IA_OTHER_ERROR);
            break;
        case Fault::completion_overrun:
            count(DCNT_IA_ASYNC_CQ_ERROR);
            post_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, static_cast<EventDispatcher*>(owner)->handle(),
                       DAT_EVD_OVERFLOW_ERROR);
            for (Object& each : children_[DAT_HANDLE_TYPE_EP]) {
                auto& endpoint = static_cast<Endpoint&>(each);
                if (endpoint.completes_into(*static_cast<EventDispatcher*>(owner))) endpoint.break_connection();
            }
            break;
        case Fault::queue_pair_broken:
            count(DCNT_IA_ASYNC_QP_ERROR);
            static_cast<Endpoint*>(owner)->on_device_error();
            break;
        case Fault::shared_queue_broken:
            count(DCNT_IA_ASYNC_ERROR);
            static_cast<SharedReceiveQueue*>(owner)->on_device_error();
            break;
        case Fault::low_watermark: static_cast<SharedReceiveQueue*>(owner)->on_low_watermark(); break;
    }
}

}  // namespace dapl
