#include "dapl/events/notifier.h"

#include <algorithm>

namespace dapl {

Notifier::Notifier(Adapter& adapter, DAT_CNO_HANDLE target)
    : Object{adapter, handle_kind},
      target_{target},
      waiters_{adapter.hca().reactor(), adapter.hca().wakeups()},
      agent_timer_{adapter.hca().reactor(), call<&Notifier::call_agent>(this)} {}

bool Notifier::is_any(DAT_HANDLE handle) {
    const Handle* found = Handle::from(handle);
    return found != nullptr && found->is(handle_kind, *found->anchor);
}

Status Notifier::open_descriptor(DAT_FD& descriptor) {
    DAPL_TRY(wakeup_.open());
    descriptor = wakeup_.get();
    return Status::ok();
}

Status Notifier::set_agent(DAT_OS_WAIT_PROXY_AGENT agent) {
    if (wakeup_) return invalid_state(DAT_INVALID_STATE_CNO_IN_USE);
    agent_ = agent;
    return Status::ok();
}

DAT_CNO_PARAM Notifier::describe() {
    DAT_CNO_PARAM param{adapter().public_handle(), DAT_PROXY_TYPE_NONE, {}};
    if (wakeup_) {
        param.proxy_type = DAT_PROXY_TYPE_FD;
        param.proxy.fd = wakeup_.get();
    } else if (agent_.proxy_agent_func != nullptr) {
        param.proxy_type = DAT_PROXY_TYPE_AGENT;
        param.proxy.agent = agent_;
    }
    return param;
}

void Notifier::detach(EventDispatcher& dispatcher) {
    withdraw(dispatcher);
    dispatcher.ListHook<Attached>::unlink();
    if (agent_evd_ == dispatcher.handle()) agent_timer_.stop();
    waiters_.wake();
}

void Notifier::schedule_agent(DAT_EVD_HANDLE evd) {
    if (agent_.proxy_agent_func == nullptr || agent_timer_.is_running()) return;
    agent_evd_ = evd;
    agent_timer_.start({});
}

void Notifier::announce() {
    if (wakeup_) wakeup_.signal();
    waiters_.wake();
}

void Notifier::trigger(EventDispatcher& dispatcher) {
    if (target_ != nullptr) {
        DAT_EVENT event{};
        event.evd_handle = dispatcher.handle();
        if (const Handle* found = Handle::from(target_)) found->anchor.load()->event_calls.post(target_, event);
        return;
    }
    schedule_agent(dispatcher.handle());
    if (dispatcher.ListHook<Triggered>::is_linked()) return;
    triggered_.push_back(dispatcher);
    announce();
}

void Notifier::trigger_from_afar(DAT_EVD_HANDLE evd) {
    schedule_agent(evd);
    if (std::ranges::count(triggered_afar_, evd) > 0) return;
    triggered_afar_.push_back(evd);
    announce();
}

void Notifier::withdraw(EventDispatcher& dispatcher) {
    if (!dispatcher.ListHook<Triggered>::is_linked()) return;
    dispatcher.ListHook<Triggered>::unlink();
    if (wakeup_ && !is_triggered()) wakeup_.clear();
}

void Notifier::call_agent() {
    const auto agent = std::exchange(agent_, {});
    DAT_EVD_HANDLE evd = agent_evd_;
    if (agent.proxy_agent_func == nullptr) return;
    // The agent may make any call but the close of its own adapter, and may free this CNO.
    const Hca::AgentCall agent_call{*this};
    const Reactor::Unlocked unlocked{hca().reactor()};
    agent.proxy_agent_func(agent.instance_data, evd);
}

Status Notifier::take(DAT_EVD_HANDLE& evd) {
    evd = nullptr;
    // These go first, since a busy EVD of our own is triggered again at once, and would keep them waiting.
    while (!triggered_afar_.empty()) {
        DAT_EVD_HANDLE first = triggered_afar_.front();
        triggered_afar_.erase(triggered_afar_.begin());
        if (wakeup_ && !is_triggered()) wakeup_.clear();
        if (Handle::from(first) == nullptr) continue;
        evd = first;
        return Status::ok();
    }
    for (EventDispatcher& dispatcher : attached_) {
        if (triggered_.empty()) DAPL_TRY(dispatcher.arm());
    }
    if (triggered_.empty()) return error(DAT_QUEUE_EMPTY);
    evd = triggered_.front().handle();
    withdraw(triggered_.front());
    return Status::ok();
}

Status Notifier::wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd) {
    const dat::NoCancellation no_cancellation;
    const WaitQueue::Visit visit{waiters_};
    const Deadline deadline{timeout};
    const bool had_dispatchers = !attached_.empty();
    evd = nullptr;
    for (;;) {
        // DAT ends the wait with a null EVD when nothing is left that could trigger it.
        if (waiters_.is_dismissed() || (had_dispatchers && attached_.empty())) {
            return Status::ok();
        }
        if (const Status taken = take(evd); !taken.is(DAT_QUEUE_EMPTY)) return taken;
        if (deadline.has_passed()) return DAT_QUEUE_EMPTY;  // With no error class, as from the reference.
        for (EventDispatcher& dispatcher : attached_) dispatcher.note_sleeper();
        const Status slept = waiters_.sleep(deadline, -1, no_cancellation);
        if (!slept && !slept.is(DAT_INTERRUPTED_CALL)) return slept;
    }
}

}  // namespace dapl
