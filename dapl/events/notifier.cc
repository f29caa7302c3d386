#include "dapl/events/notifier.h"

#include <algorithm>

#include "dapl/events/event_dispatcher.h"

namespace dapl {

Notifier::Notifier(Adapter& adapter, DAT_CNO_HANDLE target)
    : Object{adapter, handle_kind}, target_{target}, agent_timer_{hca().agents(), call<&Notifier::call_agent>(this)} {}

Status Notifier::open_descriptor(DAT_FD& descriptor) {
    DAPL_TRY(descriptor_.open());
    descriptor = descriptor_.get();
    return Status::ok();
}

Status Notifier::set_agent(DAT_OS_WAIT_PROXY_AGENT agent) {
    if (descriptor_) return invalid_state(DAT_INVALID_STATE_CNO_IN_USE);
    if (agent.proxy_agent_func != nullptr) DAPL_TRY(hca().start_agents());
    const std::scoped_lock held{lock()};
    agent_ = agent;
    return Status::ok();
}

DAT_CNO_PARAM Notifier::describe() {
    DAT_CNO_PARAM param{adapter().public_handle(), DAT_PROXY_TYPE_NONE, {}};
    if (descriptor_) {
        param.proxy_type = DAT_PROXY_TYPE_FD;
        param.proxy.fd = descriptor_.get();
    } else if (agent_.proxy_agent_func != nullptr) {
        param.proxy_type = DAT_PROXY_TYPE_AGENT;
        param.proxy.agent = agent_;
    }
    return param;
}

void Notifier::attach(Source& source) {
    const std::scoped_lock held{lock()};
    attached_.push_back(source);
}

void Notifier::watch_links(Source& source, int descriptor) {
    if (descriptor < 0 || source.links >= 0 || target_ != nullptr) return;
    const std::scoped_lock held{lock()};
    if (!links_) {
        links_ = Descriptor{epoll_create1(EPOLL_CLOEXEC)};
        waiters_.wake();
    }
    epoll_event event{.events = EPOLLIN, .data = {.ptr = source.evd}};
    if (links_ && epoll_ctl(links_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0) {
        source.links = descriptor;
    } else {
        log(Level::info, "a CNO on %s is woken by way of the service thread: epoll: %s", adapter().name(),
            describe_errno(errno));
    }
}

void Notifier::detach(Source& source) {
    withdraw(source);
    const std::scoped_lock held{lock()};
    source.ListHook<Attached>::unlink();
    if (source.links >= 0) epoll_ctl(links_.get(), EPOLL_CTL_DEL, std::exchange(source.links, -1), nullptr);
    if (agent_evd_ == source.evd) agent_evd_ = nullptr;
    waiters_.wake();
}

void Notifier::schedule_agent(DAT_EVD_HANDLE evd) {
    if (agent_.proxy_agent_func == nullptr || agent_evd_ != nullptr) return;
    agent_evd_ = evd;
    agent_timer_.start({});
}

void Notifier::announce() {
    if (descriptor_) descriptor_.signal();
    if (waiters_.has_waiters()) waiters_.wake();
}

void Notifier::quieten_if_idle() {
    if (descriptor_ && triggered_.empty() && triggered_on_other_hcas_.empty()) descriptor_.clear();
}

void Notifier::trigger(Source& source) {
    if (target_ != nullptr) {
        DAT_EVENT event{};
        event.evd_handle = source.evd;
        return post_to_other_hca(target_, event);
    }
    const std::scoped_lock held{lock()};
    schedule_agent(source.evd);
    if (source.ListHook<Triggered>::is_linked()) return;
    triggered_.push_back(source);
    announce();
}

void Notifier::deliver(const DAT_EVENT& event) {
    const std::scoped_lock held{lock()};
    schedule_agent(event.evd_handle);
    if (std::ranges::count(triggered_on_other_hcas_, event.evd_handle) > 0) return;
    triggered_on_other_hcas_.push_back(event.evd_handle);
    announce();
}

void Notifier::withdraw(Source& source) {
    const std::scoped_lock held{lock()};
    if (!source.ListHook<Triggered>::is_linked()) return;
    source.ListHook<Triggered>::unlink();
    quieten_if_idle();
}

void Notifier::call_agent() {
    std::unique_lock held{lock()};
    DAT_EVD_HANDLE evd = std::exchange(agent_evd_, nullptr);
    if (evd == nullptr || agent_.proxy_agent_func == nullptr) return;
    const auto agent = std::exchange(agent_, {});
    held.unlock();
    // The agent may make any call but the close of its own adapter, and may free this CNO.
    const auto agent_call = hca().note_agent_call(adapter());
    const auto unlocked = let_go_of(hca().reactor());
    agent.proxy_agent_func(agent.instance_data, evd);
}

DAT_EVD_HANDLE Notifier::take() {
    DAT_EVD_HANDLE evd = nullptr;
    std::erase_if(triggered_on_other_hcas_,
                  [](DAT_EVD_HANDLE each) { return Handle::kind_of(each) != DAT_HANDLE_TYPE_EVD; });
    // These go first, since a busy EVD of our own is triggered again at once, and would keep them waiting.
    if (!triggered_on_other_hcas_.empty()) {
        evd = triggered_on_other_hcas_.front();
        triggered_on_other_hcas_.erase(triggered_on_other_hcas_.begin());
    } else if (!triggered_.empty()) {
        evd = triggered_.front().evd;
        triggered_.pop_front();
    }
    quieten_if_idle();
    return evd;
}

Status Notifier::poll(DAT_EVD_HANDLE& evd) {
    hca().device().end_polling();
    anchor().lock.run_deferred();
    const std::scoped_lock held{lock()};
    evd = take();
    return evd != nullptr ? Status::ok() : error(DAT_QUEUE_EMPTY);
}

Status Notifier::wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE& evd) {
    const dat::NoCancellation no_cancellation;
    const auto waiter = waiters_.add_waiter();
    const Deadline deadline{timeout};
    const bool had_sources = !attached_.empty();
    evd = nullptr;
    const auto is_over = [&] {
        // DAT ends the wait with a null EVD when nothing is left that could trigger it.
        if (waiters_.is_dismissed() || (had_sources && attached_.empty())) return true;
        evd = take();
        return evd != nullptr;
    };
    while (!is_over()) {
        poll_links();
        if (is_over()) break;
        end_polling();
        if (is_over()) break;
        if (deadline.has_passed()) return DAT_QUEUE_EMPTY;  // With no error class, as from the reference.
        Status slept = waiters_.sleep(deadline, links_.get(), no_cancellation);
        if (!slept && !slept.is(DAT_INTERRUPTED_CALL)) return slept;
    }
    return Status::ok();
}

void Notifier::poll_links() {
    if (!links_) return;
    const auto unlocked = let_go_of(lock());
    // One link may complete work on two EVDs, and the second is then notified under the adapter's lock.
    const AdapterLock::Promise promise{anchor().lock};
    std::array<epoll_event, 16> ready;
    const int count = epoll_wait(links_.get(), ready.data(), ready.size(), 0);
    for (const epoll_event& each : std::span{ready}.first(std::max(count, 0))) {
        Handle& evd = *static_cast<Handle*>(each.data.ptr);
        const std::scoped_lock held{evd.lock};
        if (evd.is(DAT_HANDLE_TYPE_EVD, anchor())) static_cast<EventDispatcher*>(evd.object)->poll_links();
    }
}

void Notifier::end_polling() {
    const auto unlocked = let_go_of(lock());
    const std::scoped_lock adapter_lock{hca().reactor()};
    hca().device().end_polling();
}

bool Notifier::has_waiters() const {
    const std::scoped_lock held{lock()};
    return waiters_.has_waiters();
}

}  // namespace dapl
