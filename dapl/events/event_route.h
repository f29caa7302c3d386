// The way to an EVD that may belong to another adapter. Programs that open one device several
// times share their async and connection EVDs between the handles.
#pragma once

#include <memory>
#include <vector>

#include "dapl/adapter/object.h"
#include "dapl/support/reactor.h"

namespace dapl {

class EventDispatcher;

/// Owns the events that other adapters have for this one, until its service thread posts them.
/// So no thread ever holds the locks of two adapters.
class Inbox {
public:
    explicit Inbox(Adapter& adapter);

    // Under the adapter's lock.
    Status open();
    void close();

    /// From any thread. The event is dropped if its EVD or the adapter has gone.
    void post(DAT_EVD_HANDLE evd, DAT_EVENT event);

private:
    void deliver();

    Adapter& adapter_;
    Lock lock_;
    std::vector<DAT_EVENT> events_;
    Bell bell_;
    Watch watch_;
};

/// Used under the lock of the adapter that posts.
class EventRoute {
public:
    EventRoute() = default;

    /// Returns false, and changes nothing, unless `evd` is null or is an EVD that takes `flag`.
    bool lead_to(Adapter& from, DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag);

    [[nodiscard]] DAT_EVD_HANDLE handle() const { return handle_; }
    /// Null where the EVD is another adapter's.
    [[nodiscard]] EventDispatcher* local() const { return local_; }
    void post(const DAT_EVENT& event) const;

private:
    DAT_EVD_HANDLE handle_{};
    EventDispatcher* local_{};
    std::shared_ptr<Inbox> inbox_;
};

}  // namespace dapl
