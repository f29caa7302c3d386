#include "providers/ofi/engine.h"

#include <cstring>

#include "dat/common/settings.h"
#include "providers/ofi/wire.h"

namespace dapl::ofi {
namespace {

constexpr std::chrono::milliseconds spell{5};

/// The bound keeps busy peers from holding a thread for ever.
constexpr int max_reads = 256;

}  // namespace

Engine::Engine(transport::Host& host)
    : host_{host},
      few_{host.reactor(), call<&Engine::serve>(this)},
      many_{host.reactor(), call<&Engine::serve>(this)},
      event_watch_{host.reactor(), call<&Engine::read_events>(this)},
      tick_{host.reactor(), call<&Engine::tick>(this), &polls_},
      pulse_{host.reactor(), call<&Engine::check_pulses>(this)} {}

Status Engine::open(const Address& address, const std::string& provider) {
    pulse_interval_ = std::chrono::milliseconds{dat::setting("DAPL_OFI_TIMEOUT_MS", 30'000)};
    pulse_interval_ /= Wire::silent_pulses_to_break + 1;
    DAPL_TRY(load_library());
    DAPL_TRY(find_provider(address, provider));
    DAPL_TRY(open_into(fabric_, "fi_fabric",
                       [&](auto made) { return library().open_fabric(info_->fabric_attr, made, nullptr); }));
    DAPL_TRY(
        open_into(domain_, "fi_domain", [&](auto made) { return fi_domain(fabric(), info_.get(), made, nullptr); }));
    return open_queues(provider);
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
    hints->tx_attr->iov_limit = hints->rx_attr->iov_limit = Wire::max_iov;
    hints->tx_attr->inject_size = Wire::max_injected;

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

Status Engine::open_queues(const std::string& provider) {
    fi_eq_attr events{};
    events.wait_obj = FI_WAIT_FD;
    DAPL_TRY(open_into(events_, "fi_eq_open", [&](auto made) { return fi_eq_open(fabric(), &events, made, nullptr); }));
    // The manual leaves open what a list of descriptors holds, and when a receive's buffer is written. This
    // one's source shows that it is written in order, and only during our calls.
    if (provider == "tcp" && library().version() == FI_VERSION(1, 17))
        DAPL_TRY(few_.open(domain_.get(), FI_WAIT_POLLFD));
    DAPL_TRY(many_.open(domain_.get(), FI_WAIT_FD));
    int descriptor = -1;
    DAPL_TRY(wait_descriptor(events_->fid, descriptor));
    return event_watch_.start(descriptor);
}

Status Engine::open_endpoint(fi_info* request, Wire& wire, Endpoint& endpoint) {
    FabricQueue& queue = few_.get() != nullptr && few_.endpoints() < FabricQueue::max_polled ? few_ : many_;
    fid_ep* made = nullptr;
    DAPL_TRY(
        check("fi_endpoint", fi_endpoint(domain_.get(), request != nullptr ? request : info_.get(), &made, &wire)));
    queue.add_endpoint();
    endpoint = Endpoint{made, {this, &queue}};
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(made, &events_->fid, 0)));
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(made, &queue.get()->fid, FI_TRANSMIT)));
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(made, &queue.get()->fid, FI_RECV | FI_SELECTIVE_COMPLETION)));
    // libfabric makes a system call for each completion, which is a fifth of the time of a small message.
    wire.ListHook<Unannounced>::unlink();
    if (&queue == &few_) unannounced_.push_back(wire);
    return check("fi_enable", fi_enable(made));
}

void Engine::CloseEndpoint::operator()(fid_ep* endpoint) const {
    queue->remove_endpoint();
    fi_close(&endpoint->fid);
    if (!engine->is_muted_ && queue->endpoints() > 0 && !queue->is_watched()) engine->tick_.start({});
}

uint64_t Engine::add(Wire& wire) {
    wires_.emplace(++last_number_, &wire);
    if (!pulse_.is_running() && pulse_interval_.count() > 0) pulse_.start(pulse_interval_);
    return last_number_;
}

void Engine::schedule_ack(Wire& wire, bool is_urgent) {
    if (is_urgent) wire.ListHook<Owing>::unlink();
    if (!wire.ListHook<Owing>::is_linked()) (is_urgent ? urgent_news_ : other_news_).push_back(wire);
    note_send();
}

void Engine::note_borrower(Wire& wire) { borrowers_.push_back(wire); }

void Engine::send_news(List<Wire, Owing>& wires) {
    wires.clear_and_dispose([](Wire* wire) { wire->send_news(); });
}

template <class Call>
auto Engine::lending(Call call) {
    if (borrowers_.empty()) return call();
    const KeyTable::Lending lending{keys_};
    if (std::exchange(revocations_, keys_.revocations()) != revocations_) {
        for (auto next = borrowers_.begin(); next != borrowers_.end();) (next++)->check_loan();
    }
    return call();
}

int Engine::read_completions() {
    int count = 0;
    for (FabricQueue* queue : {&few_, &many_}) count += queue->endpoints() > 0 ? read_completions(queue->get()) : 0;
    return count + take_unannounced();
}

int Engine::take_unannounced() {
    int count = 0;
    for (Wire& wire : unannounced_) count += wire.take_whole_frame() ? 1 : 0;
    return count;
}

int Engine::read_completions(fid_cq* queue) {
    const auto deliver = [&](void* context, bool has_succeeded, size_t size) {
        const auto found = wires_.find(Wire::number_in(context));
        if (found != wires_.end()) found->second->on_completion(context, has_succeeded, size);
    };
    std::array<fi_cq_msg_entry, 16> entries;
    const ssize_t count = lending([&] { return fi_cq_read(queue, entries.data(), entries.size()); });
    for (ssize_t index = 0; index < count; ++index) deliver(entries[index].op_context, true, entries[index].len);
    if (count != -FI_EAVAIL) return static_cast<int>(std::max<ssize_t>(count, 0));

    fi_cq_err_entry failure{};
    if (fi_cq_readerr(queue, &failure, 0) > 0) deliver(failure.op_context, false, 0);
    return 1;
}

int Engine::drain() {
    int total = 0;
    for (int reads = 0, count = 1; reads < max_reads && count > 0; ++reads) total += count = read_completions();
    wants_drain_ = false;
    return total;
}

void Engine::poll() {
    const dat::NoCancellation no_cancellation;
    send_news(urgent_news_);
    if (drain() > 0) note_send();
    // libfabric may now want to hear of room in a socket.
    if (few_.is_watched()) watch(few_);
}

void Engine::poll_for_consumer() {
    const dat::NoCancellation no_cancellation;
    if (!is_muted_ && !wires_.empty() && Clock::now() >= unmuted_until_) set_muted(true);
    polls_.add();
    send_news(urgent_news_);
    const int count = read_completions();
    attention_.count_polled(count);
    if (wants_drain_ || (count > 0 && !is_muted_)) drain();
}

/// Leaves libfabric ready to be waited for. Returns how many completions there were.
int Engine::settle() {
    const int count = drain();
    send_news(urgent_news_);
    for (FabricQueue* queue : {&few_, &many_}) {
        if (is_muted_ || queue->endpoints() == 0) continue;
        fid* tried = &queue->get()->fid;
        const bool is_quiet = lending([&] { return fi_trywait(fabric(), &tried, 1); }) == FI_SUCCESS;
        // That call too takes in what has arrived.
        take_unannounced() == 0 && is_quiet ? watch(*queue) : tick_.start({});
    }
    return count;
}

/// If it cannot be watched, the tick stands in for that.
void Engine::watch(FabricQueue& queue) {
    if (!queue.watch()) set_muted(true);
}

/// The watches come back in the next settle().
void Engine::set_muted(bool is_muted) {
    is_muted_ = is_muted;
    // Even a watch for no events would have the kernel wake it for each message.
    if (is_muted) {
        few_.stop_watching();
        many_.stop_watching();
    }
    note_send();
}

void Engine::rest() {
    if (!is_muted_) return;
    const dat::NoCancellation no_cancellation;
    set_muted(false);
    settle();
}

void Engine::tick() {
    const bool was_muted = is_muted_;
    const bool has_few = attention_.polled_few_events();
    if (std::exchange(polls_at_tick_, polls_.value()) == polls_.value() && is_muted_) set_muted(false);
    // A busy poller's posts take that news along.
    if (has_few) send_news(other_news_);
    if (!has_few && is_muted_) return note_send();

    if (settle() > 0 && was_muted) {
        unmuted_until_ = Clock::now() + attention_.penalize() * spell;
        rest();
    }
    if (is_muted_ || !other_news_.empty()) note_send();
}

void Engine::read_events() {
    const auto wire_of = [](const fid* endpoint) { return static_cast<Wire*>(endpoint->context); };
    for (int reads = 0; reads < max_reads; ++reads) {
        uint32_t type = 0;
        alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + max_private_data> bytes;
        const ssize_t size = fi_eq_read(events_.get(), &type, bytes.data(), bytes.size(), 0);
        if (size == -FI_EAVAIL) {
            fi_eq_err_entry failure{};
            if (fi_eq_readerr(events_.get(), &failure, 0) > 0) wire_of(failure.fid)->on_lost(failure.err);
        } else if (size < 0) {
            break;
        } else if (Wire* wire = wire_of(reinterpret_cast<fi_eq_cm_entry*>(bytes.data())->fid); type == FI_CONNECTED) {
            wire->on_connected();
        } else {
            settle();  // Its last frames come first.
            wire->on_lost(ECONNRESET);
        }
    }
    fid* queue = &events_->fid;
    fi_trywait(fabric(), &queue, 1);
    if (!is_muted_) settle();  // A new connection has brought a socket to watch.
}

void Engine::check_pulses() {
    settle();
    for (const auto& [number, wire] : wires_) wire->keepalive();
    if (!wires_.empty()) pulse_.start(pulse_interval_);
}

}  // namespace dapl::ofi
