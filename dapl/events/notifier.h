// A CNO. It knows which of its EVDs have events, and owns the descriptor that tells of that.
//
// Its own lock guards it. wait() is called with that lock, and the other calls take it. The list of its EVDs
// changes only under the adapter's lock too.
#pragma once

#include "dapl/adapter/adapter.h"

namespace dapl {

class Notifier final : public Object {
    struct Attached;
    struct Triggered;

public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_CNO;

    /// An EVD, as a CNO knows it.
    struct Source : ListHook<Attached>, ListHook<Triggered> {
        explicit Source(DAT_EVD_HANDLE evd) : evd{evd} {}

        DAT_EVD_HANDLE evd;
        int links = -1;  ///< The descriptor that is watched for it.
    };

    /// With `target`, a CNO of another HCA, it only relays each trigger to that one.
    explicit Notifier(Adapter& adapter, DAT_CNO_HANDLE target = nullptr);

    /// The handle that the consumer attached its EVDs to.
    DAT_CNO_HANDLE public_handle() { return target_ != nullptr ? target_ : handle(); }
    Status open_descriptor(DAT_FD& descriptor);
    Status set_agent(DAT_OS_WAIT_PROXY_AGENT agent);
    DAT_CNO_PARAM describe();

    void attach(Source& source);
    /// Has its waiters sleep on a Cq::links_descriptor() too. Without that, the service thread wakes them.
    void watch_links(Source& source, int descriptor);
    void detach(Source& source);
    void trigger(Source& source);
    void withdraw(Source& source);
    /// A trigger by an EVD of another HCA. It is not withdrawn when that EVD is emptied.
    void deliver(const DAT_EVENT& event) override;

    /// Takes the EVD that has been triggered longest, or gives DAT_QUEUE_EMPTY.
    Status poll(DAT_EVD_HANDLE& evd);
    Status wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd);
    [[nodiscard]] bool has_waiters() const;
    void dismiss_waiters() override { waiters_.dismiss(hca().reactor()); }

private:
    /// Returns null if none is triggered.
    DAT_EVD_HANDLE take();
    void poll_links();
    void end_polling();
    void quieten_if_idle();
    void schedule_agent(DAT_EVD_HANDLE evd);
    void announce();
    void call_agent();

    List<Source, Attached> attached_;
    List<Source, Triggered> triggered_;
    std::vector<DAT_EVD_HANDLE> triggered_on_other_hcas_;
    DAT_CNO_HANDLE target_;
    WaitQueue waiters_{lock(), hca().wakeups()};
    EventFd descriptor_;
    Descriptor links_;  ///< An epoll set of those of its EVDs, if any has one.
    DAT_OS_WAIT_PROXY_AGENT agent_{};
    DAT_EVD_HANDLE agent_evd_{};  ///< Null unless the agent is due.
    Timer agent_timer_;
};

}  // namespace dapl
