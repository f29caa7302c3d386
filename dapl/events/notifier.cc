#include "dapl/events/notifier.h"

namespace dapl {

Notifier::Notifier(Adapter& adapter)
    : Object{adapter, handle_kind},
      waiters_{adapter.hca().reactor(), adapter.hca().bells()},
      agent_timer_{adapter.hca().reactor(), call<&Notifier::call_agent>(this)} {}

Status Notifier::open_descriptor(DAT_FD& descriptor) {
    DAPL_TRY(bell_.open());
    descriptor = bell_.get();
    return Status::ok();
}

Status Notifier::set_agent(DAT_OS_WAIT_PROXY_AGENT agent) {
    if (bell_) return invalid_state(DAT_INVALID_STATE_CNO_IN_USE);
    agent_ = agent;
    return Status::ok();
}

DAT_CNO_PARAM Notifier::describe() {
    DAT_CNO_PARAM param{adapter().public_handle(), DAT_PROXY_TYPE_NONE, {}};
    if (bell_) {
        param.proxy_type = DAT_PROXY_TYPE_FD;
        param.proxy.fd = bell_.get();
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

void Notifier::trigger(EventDispatcher& dispatcher) {
    if (agent_.proxy_agent_func != nullptr && !agent_timer_.is_running()) {
        agent_evd_ = dispatcher.handle();
        agent_timer_.start({});
    }
    if (dispatcher.ListHook<Triggered>::is_linked()) return;
    if (bell_) bell_.ring();
    triggered_.push_back(dispatcher);
    waiters_.wake();
}

void Notifier::withdraw(EventDispatcher& dispatcher) {
    if (!dispatcher.ListHook<Triggered>::is_linked()) return;
    dispatcher.ListHook<Triggered>::unlink();
    if (bell_ && triggered_.empty()) bell_.clear();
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
