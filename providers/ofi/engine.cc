#include "providers/ofi/engine.h"

#include <cstring>

#include "providers/ofi/random.h"
#include "providers/ofi/settings.h"

namespace dapl::ofi {

Engine::Engine(transport::Host& host)
    : host_{host},
      progress_{host.reactor(), lock_, *this},
      scheduler_{host.reactor(), lock_, progress_},
      watch_{host.reactor(), call<&Engine::on_ready>(this)},
      settle_timer_{host.reactor(), call<&Engine::on_ready>(this)},
      keepalive_timer_{host.reactor(), call<&Engine::keepalive>(this)},
      lingering_{host.reactor(), lock_} {}

Engine::~Engine() {
    using namespace std::chrono_literals;
    const dat::NoCancellation no_cancellation;
    const auto deadline = Clock::now() + 50ms;
    while (!lingering_.empty() && Clock::now() < deadline) {
        std::this_thread::sleep_for(100us);
        on_ready();
        lingering_.close_finished();
    }
}

Status Engine::open(const Address& address, const std::string& provider) {
    keepalive_interval_ = std::chrono::milliseconds{setting("DAPL_OFI_TIMEOUT_MS", 30'000)};
    keepalive_interval_ /= Wire::silent_intervals_to_break + 1;
    DAPL_TRY(load_library());
    DAPL_TRY(find_provider(address, provider));
    DAPL_TRY(open_into(fabric_, "fi_fabric",
                       [&](auto made) { return library().open_fabric(info_->fabric_attr, made, nullptr); }));
    if (!draw(id_)) return fail_errno(errno, "getrandom", "an ofi adapter");
    epoll_ = Descriptor{epoll_create1(EPOLL_CLOEXEC)};
    if (!epoll_) return fail_errno(errno, "epoll_create1", "an ofi adapter");
    DAPL_TRY(open_domain());
    is_watching_ = true;
    return watch_.start(epoll_.get());
}

Status Engine::find_provider(const Address& address, const std::string& provider) {
    const Owned<fi_info> hints{library().copy_info(nullptr)};
    if (!hints || (hints->fabric_attr->prov_name = strdup(provider.c_str())) == nullptr) return dat::out_of_memory;
    hints->caps = FI_MSG;
    hints->addr_format = address.family() == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
    hints->ep_attr->type = FI_EP_MSG;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;  // A message waits for its receive.
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->tx_attr->iov_limit = max_iov;
    hints->tx_attr->inject_size = max_injected;

    fi_info* found = nullptr;
    const int result =
        library().get_info(FI_VERSION(1, 9), address.text().c_str(), "0", FI_SOURCE, hints.get(), &found);
    info_.reset(found);
    if (result != -FI_ENODATA) return check("fi_getinfo", result);
    return fail(
        error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE),
        "libfabric has no provider \"%s\" with connected endpoints and unregistered buffers at %s (see fi_info)",
        provider.c_str(), address.text().c_str());
}

Status Engine::open_domain() {
    std::list<Domain> made;
    DAPL_TRY(made.emplace_back(*fabric_, epoll_).open(*info_));
    domains_.splice(domains_.end(), made);
    return Status::ok();
}

Status Engine::admit(Wire& wire, Domain*& domain) {
    // The old tcp provider visits every endpoint of a queue on each read, and both it and the new one search them
    // all to close one. But the new one takes megabytes for each domain.
    const size_t max_wires = is_old_tcp() ? 32 : 1024;
    const auto found = std::ranges::find_if(domains_, [&](const Domain& each) { return each.size() < max_wires; });
    const bool is_found = found != domains_.end();
    if (!is_found) DAPL_TRY(open_domain());
    domain = is_found ? &*found : &domains_.back();
    name_peer(wire, ++unnamed_peers_);
    if (!keepalive_timer_.is_running() && keepalive_interval_.count() > 0) keepalive_timer_.start(keepalive_interval_);
    return Status::ok();
}

void Engine::release(Domain& domain) {
    if (domain.size() > 0 || &domain == &domains_.front()) return;
    if (newest_ == &domain) newest_ = nullptr;
    domains_.remove_if([&](const Domain& each) { return &each == &domain; });
}

void Engine::name_peer(Wire& wire, uint64_t peer_id) {
    wire.SetHook::unlink();
    wire.peer_id = peer_id;
    wires_.insert(wire);
}

int Engine::read_domains() {
    if (domains_.size() > 1 || awake_.empty()) {
        std::array<epoll_event, 16> events;
        const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
        for (const epoll_event& event : std::span{events}.first(std::max(count, 0))) {
            auto& domain = *static_cast<Domain*>(event.data.ptr);
            if (!domain.is_linked()) awake_.push_back(domain);
        }
    }
    int total = 0;
    for (auto next = awake_.begin(); next != awake_.end();) {
        Domain& domain = *next++;
        const int count = domain.read();
        total += count;
        if (count == 0 && &domain != newest_ && domain.try_wait()) domain.unlink();
    }
    return total;
}

int Engine::drain() {
    int total = 0;
    for (int reads = 0, count = 1; reads < max_reads && count > 0; ++reads) total += count = read_domains();
    if (total > 0) note_activity();
    return total;
}

void Engine::poll(Poll how) {
    const bool is_due = progress_.begin_poll(how);
    if (!how.take(lock_)) return;
    const std::scoped_lock held{std::adopt_lock, lock_};
    if (wires_.empty()) return;
    const dat::NoCancellation no_cancellation;
    scheduler_.begin_poll();
    if (progress_.take_full_poll()) {
        scheduler_.send_delayed_acks();
        scheduler_.send_urgent();
        if (newest_ != nullptr) newest_->read_events();
    }
    // A consumer that is known to poll comes back for the rest.
    const int count = progress_.is_polled() && !how.may_wait ? read_domains() : drain();
    scheduler_.end_poll();
    if (is_due || count > 0) progress_.end_poll(count, how);
}

void Engine::rest() {
    const std::scoped_lock held{lock_};
    const dat::NoCancellation no_cancellation;
    scheduler_.send_urgent();
    if (!progress_.is_polled()) return;
    progress_.rest();
    settle();
}

/// Leaves libfabric ready to be waited for. Returns how many completions and events there were.
int Engine::settle() {
    const int count = drain();
    scheduler_.send_urgent();
    if (progress_.is_polled()) return count;
    for (auto next = awake_.begin(); next != awake_.end();) {
        if (Domain& domain = *next++; domain.try_wait()) domain.unlink();
    }
    if (!awake_.empty()) settle_timer_.start({});
    if (!is_watching_) is_watching_ = static_cast<bool>(watch_.start(epoll_.get()));
    if (!is_watching_) progress_.tick_soon();  // The tick stands in for the watch.
    return count;
}

bool Engine::make_progress() {
    scheduler_.send_delayed_acks();
    return settle() > 0;
}

/// The watch comes back in the next settle().
void Engine::set_polled(bool is_polled) {
    // Even a watch for no events would have the kernel wake it for each message.
    if (is_polled && std::exchange(is_watching_, false)) watch_.stop();
}

void Engine::on_ready() {
    const std::scoped_lock held{lock_};
    settle();
}

/// On a crowded link, TCP may starve one connection for minutes, so a peer is silent only if all of its wires are.
void Engine::keepalive() {
    const std::scoped_lock held{lock_};
    settle();
    for (auto first = wires_.begin(); first != wires_.end();) {
        const auto last = wires_.upper_bound(first->peer_id);
        const bool is_peer_silent = std::all_of(first, last, [](const Wire& wire) { return wire.is_silent(); });
        for (; first != last; ++first) first->keepalive(is_peer_silent);
    }
    if (!wires_.empty()) keepalive_timer_.start(keepalive_interval_);
}

}  // namespace dapl::ofi
