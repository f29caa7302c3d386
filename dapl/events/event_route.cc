#include "dapl/events/event_route.h"

#include "dapl/events/event_dispatcher.h"
#include "dapl/events/notifier.h"

namespace dapl {
namespace {

bool takes(DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag) {
    Anchor& anchor = *static_cast<Handle*>(evd)->anchor;
    const Anchor::Visit visit{anchor};
    const auto* events = find_object<EventDispatcher>(evd, anchor);
    return events != nullptr && events->takes(flag);
}

void post_to_inbox(DAT_HANDLE target, const DAT_EVENT& event) {
    const Handle& handle = *static_cast<Handle*>(target);
    Anchor& anchor = *handle.anchor;
    const Anchor::Visit visit{anchor};
    if (!handle.is(DAT_HANDLE_TYPE_EVD, anchor) && !handle.is(DAT_HANDLE_TYPE_CNO, anchor)) return;
    // The caller may have another copy of the C++ run time, so no exception may reach it.
    const DAT_RETURN result = dat::without_exceptions([&] {
        anchor.inbox->post(target, event);
        return DAT_SUCCESS;
    });
    if (result != DAT_SUCCESS) log(Level::error, "an EVD on %s lost an event: out of memory", anchor.device_name);
}

}  // namespace

constinit const EventCalls Inbox::calls{.takes = takes, .post = post_to_inbox};

Inbox::Inbox(Hca& hca) : hca_{hca}, watch_{hca.reactor(), call<&Inbox::deliver>(this)} {}

Status Inbox::open() {
    DAPL_TRY(wakeup_.open());
    return watch_.start(wakeup_.get());
}

void Inbox::post(DAT_HANDLE target, const DAT_EVENT& event) {
    const std::scoped_lock lock{lock_};
    events_.emplace_back(target, event);
    wakeup_.signal();
}

void Inbox::deliver() {
    decltype(events_) events;
    {
        const std::scoped_lock lock{lock_};
        wakeup_.clear();
        events.swap(events_);
    }
    for (const auto& [target, event] : events) {
        if (auto* dispatcher = find_object<EventDispatcher>(target, hca_.anchor())) dispatcher->post(event);
        if (auto* notifier = find_object<Notifier>(target, hca_.anchor()))
            notifier->trigger_from_afar(event.evd_handle);
    }
}

bool EventRoute::lead_to(const Hca& from, DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag) {
    auto* local = find_object<EventDispatcher>(evd, from.anchor());
    if (local == nullptr && evd != nullptr) return lead_by_inbox_to(evd, flag);
    if (local != nullptr && !local->takes(flag)) return false;
    handle_ = evd;
    local_ = local;
    post_to_inbox_ = nullptr;
    return true;
}

bool EventRoute::lead_by_inbox_to(DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag) {
    const Handle* found = Handle::from(evd);
    if (found == nullptr) return false;
    const EventCalls& calls = found->anchor.load()->event_calls;
    if (!calls.takes(evd, flag)) return false;
    handle_ = evd;
    local_ = nullptr;
    post_to_inbox_ = calls.post;
    return true;
}

void EventRoute::post(const DAT_EVENT& event) const {
    if (local_ != nullptr) local_->post(event);
    if (post_to_inbox_ != nullptr) post_to_inbox_(handle_, event);
}

}  // namespace dapl
