// A CNO. It knows which of its EVDs have news, and owns the descriptor that tells of that.
// Used under the adapter's lock.
#pragma once

#include "dapl/events/event_dispatcher.h"

namespace dapl {

class Notifier final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_CNO;

    /// With `target`, a CNO of another HCA, it only relays each trigger to that one.
    explicit Notifier(Adapter& adapter, DAT_CNO_HANDLE target = nullptr);

    /// Whether the handle is that of a CNO of any HCA, of any of our provider libraries.
    static bool is_any(DAT_HANDLE handle);
    /// The handle that the consumer attached its EVDs to.
    DAT_CNO_HANDLE public_handle() { return target_ != nullptr ? target_ : handle(); }

    Status open_descriptor(DAT_FD& descriptor);
    Status set_agent(DAT_OS_WAIT_PROXY_AGENT agent);
    DAT_CNO_PARAM describe();

    void attach(EventDispatcher& dispatcher) { attached_.push_back(dispatcher); }
    void detach(EventDispatcher& dispatcher);
    void trigger(EventDispatcher& dispatcher);
    /// For an EVD of another HCA. Such a trigger is not withdrawn when the EVD is emptied.
    void trigger_from_afar(DAT_EVD_HANDLE evd);
    void withdraw(EventDispatcher& dispatcher);

    /// Takes the EVD that has been triggered longest, or gives DAT_QUEUE_EMPTY.
    Status take(DAT_EVD_HANDLE& evd);
    Status wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd);
    [[nodiscard]] bool has_waiters() const { return waiters_.has_visitors(); }
    void dismiss_waiters() override { waiters_.dismiss(); }

private:
    [[nodiscard]] bool is_triggered() const { return !triggered_.empty() || !triggered_afar_.empty(); }
    void schedule_agent(DAT_EVD_HANDLE evd);
    void announce();
    void call_agent();

    List<EventDispatcher, Attached> attached_;
    List<EventDispatcher, Triggered> triggered_;
    std::vector<DAT_EVD_HANDLE> triggered_afar_;
    DAT_CNO_HANDLE target_;
    WaitQueue waiters_;
    EventFd wakeup_;
    DAT_OS_WAIT_PROXY_AGENT agent_{};
    DAT_EVD_HANDLE agent_evd_{};
    Timer agent_timer_;
};

}  // namespace dapl
