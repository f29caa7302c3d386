// A CNO. It knows which of its EVDs have news, and owns the descriptor that tells of that.
// Used under the adapter's lock.
#pragma once

#include "dapl/events/event_dispatcher.h"

namespace dapl {

class Notifier final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_CNO;

    explicit Notifier(Adapter& adapter);

    Status open_descriptor(DAT_FD& descriptor);
    Status set_agent(DAT_OS_WAIT_PROXY_AGENT agent);
    DAT_CNO_PARAM describe();

    void attach(EventDispatcher& dispatcher) { attached_.push_back(dispatcher); }
    void detach(EventDispatcher& dispatcher);
    void trigger(EventDispatcher& dispatcher);
    void withdraw(EventDispatcher& dispatcher);

    /// Takes the EVD that has been triggered longest, or gives DAT_QUEUE_EMPTY.
    Status take(DAT_EVD_HANDLE& evd);
    Status wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd);
    [[nodiscard]] bool has_waiters() const { return waiters_.has_visitors(); }
    void dismiss_waiters() override { waiters_.dismiss(); }

private:
    void call_agent();

    List<EventDispatcher, Attached> attached_;
    List<EventDispatcher, Triggered> triggered_;
    WaitQueue waiters_;
    Bell bell_;
    DAT_OS_WAIT_PROXY_AGENT agent_{};
    DAT_EVD_HANDLE agent_evd_{};
    Timer agent_timer_;
};

}  // namespace dapl
