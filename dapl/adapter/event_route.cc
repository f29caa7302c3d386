#include "dapl/adapter/event_route.h"

namespace dapl {
namespace {

bool is_target(const Handle& handle, const Anchor& anchor) {
    return handle.is(DAT_HANDLE_TYPE_EVD, anchor) || handle.is(DAT_HANDLE_TYPE_CNO, anchor);
}

bool takes(DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag) {
    Handle& handle = *static_cast<Handle*>(evd);
    const std::scoped_lock lock{handle.lock};
    return handle.kind == DAT_HANDLE_TYPE_EVD && handle.object->takes(flag);
}

void post_to_inbox(DAT_HANDLE target, const DAT_EVENT& event) {
    const Handle& handle = *static_cast<Handle*>(target);
    Anchor& anchor = *handle.anchor;
    const auto visit = anchor.visit();
    if (!is_target(handle, anchor)) return;
    // The caller may have another copy of the C++ run time, so no exception may reach it.
    const DAT_RETURN result = dat::without_exceptions([&] {
        anchor.inbox->post(target, event);
        return DAT_SUCCESS;
    });
    if (result != DAT_SUCCESS) log(Level::error, "an EVD on %s lost an event: out of memory", anchor.device_name);
}

const EventCalls& calls_of(DAT_HANDLE handle) { return static_cast<Handle*>(handle)->anchor.load()->event_calls; }

}  // namespace

constinit const EventCalls Inbox::calls{.takes = takes, .post = post_to_inbox};

void Inbox::post(DAT_HANDLE target, const DAT_EVENT& event) {
    const std::scoped_lock lock{lock_};
    events_.emplace_back(target, event);
    delivering_.start();
}

void Inbox::deliver() {
    decltype(events_) events;
    {
        const std::scoped_lock lock{lock_};
        events.swap(events_);
    }
    for (const auto& [target, event] : events) {
        if (const Handle& handle = *static_cast<Handle*>(target); is_target(handle, anchor_))
            handle.object->deliver(event);
    }
}

bool EventRoute::lead_to(const Anchor& from, DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag) {
    const Handle* found = Handle::from(evd);
    Object* local = found != nullptr && found->is(DAT_HANDLE_TYPE_EVD, from) ? found->object : nullptr;
    if (local == nullptr && evd != nullptr) return lead_by_inbox_to(evd, flag);
    if (local != nullptr && !local->takes(flag)) return false;
    handle_ = evd;
    local_ = local;
    return true;
}

bool EventRoute::lead_by_inbox_to(DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag) {
    if (Handle::kind_of(evd) != DAT_HANDLE_TYPE_EVD || !calls_of(evd).takes(evd, flag)) return false;
    handle_ = evd;
    local_ = nullptr;
    return true;
}

void EventRoute::post(const DAT_EVENT& event) const {
    if (local_ != nullptr) return local_->deliver(event);
    if (handle_ != nullptr) post_to_other_hca(handle_, event);
}

void post_to_other_hca(DAT_HANDLE target, const DAT_EVENT& event) { calls_of(target).post(target, event); }

}  // namespace dapl
