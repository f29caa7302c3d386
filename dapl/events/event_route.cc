#include "dapl/events/event_route.h"

#include "dapl/events/event_dispatcher.h"

namespace dapl {

Inbox::Inbox(Adapter& adapter) : adapter_{adapter}, watch_{adapter.reactor(), call<&Inbox::deliver>(this)} {}

Status Inbox::open() {
    DAPL_TRY(bell_.open());
    return watch_.start(bell_.get());
}

void Inbox::close() {
    watch_.stop();
    const std::scoped_lock lock{lock_};
    bell_ = {};
    events_ = {};
}

void Inbox::post(DAT_EVD_HANDLE evd, DAT_EVENT event) {
    const std::scoped_lock lock{lock_};
    if (!bell_) return;
    event.evd_handle = evd;
    events_.push_back(event);
    bell_.ring();
}

void Inbox::deliver() {
    std::vector<DAT_EVENT> events;
    {
        const std::scoped_lock lock{lock_};
        bell_.clear();
        events.swap(events_);
    }
    for (const DAT_EVENT& event : events) {
        if (EventDispatcher* target = adapter_.find_dispatcher(event.evd_handle)) target->post(event);
    }
}

bool EventRoute::lead_to(Adapter& from, DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag) {
    const Handle* found = Handle::from(evd);
    // Another provider library has a copy of this code, which may be of another version.
    const Anchor* anchor = found != nullptr ? found->anchor.load() : nullptr;
    const bool is_ours = anchor != nullptr && anchor->ia_open_func == from.anchor().ia_open_func &&
                         found->is(DAT_HANDLE_TYPE_EVD, *anchor);
    auto* target = is_ours ? static_cast<EventDispatcher*>(found->object) : nullptr;
    const bool is_usable = is_ours && target->takes(flag);
    if (evd != nullptr && !is_usable) return false;

    const bool is_foreign = is_usable && &target->adapter() != &from;
    handle_ = evd;
    local_ = is_foreign ? nullptr : target;
    inbox_ = is_foreign ? target->adapter().inbox() : nullptr;
    return true;
}

void EventRoute::post(const DAT_EVENT& event) const {
    if (local_ != nullptr) local_->post(event);
    if (inbox_) inbox_->post(handle_, event);
}

}  // namespace dapl
