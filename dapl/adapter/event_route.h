// The way to an EVD that may belong to another HCA. Programs that open several adapters share their CNOs and
// their async, CR and connection EVDs between them.
#pragma once

#include <vector>

#include "dapl/adapter/object.h"

namespace dapl {

/// Owns the events that other HCAs have for this one, until they can be delivered under this one's lock.
/// So no thread ever holds the locks of two HCAs.
class Inbox {
public:
    static const EventCalls calls;

    Inbox(Anchor& anchor, Reactor& reactor) : anchor_{anchor}, delivering_{reactor, call<&Inbox::deliver>(this)} {}

    /// From any thread. The event is dropped if its target has gone.
    void post(DAT_HANDLE target, const DAT_EVENT& event);

private:
    void deliver();

    Anchor& anchor_;
    std::mutex lock_;
    std::vector<std::pair<DAT_HANDLE, DAT_EVENT>> events_;
    Deferred delivering_;
};

/// Used under the lock of the adapter that posts.
class EventRoute {
public:
    /// Returns false, and changes nothing, unless `evd` is null or is an EVD that takes `flag`.
    /// If local() is then set, the caller must keep that EVD from being freed.
    bool lead_to(const Anchor& from, DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag);
    /// The same for an EVD that may be freed at any time, even if it is of the same HCA.
    bool lead_by_inbox_to(DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag);

    [[nodiscard]] DAT_EVD_HANDLE handle() const { return handle_; }
    /// Null where the events go through an inbox.
    [[nodiscard]] Object* local() const { return local_; }
    void post(const DAT_EVENT& event) const;

private:
    DAT_EVD_HANDLE handle_{};
    Object* local_{};
};

/// Through the inbox of the target's HCA.
void post_to_other_hca(DAT_HANDLE target, const DAT_EVENT& event);

}  // namespace dapl
