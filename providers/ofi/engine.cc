#include "providers/ofi/engine.h"

#include <cstring>

#include "providers/ofi/settings.h"
#include "providers/ofi/wire.h"

namespace dapl::ofi {
namespace {

/// The bound keeps busy peers from holding a thread for ever.
constexpr int max_reads = 256;

/// The descriptor of a queue that has FI_WAIT_FD.
Status wait_descriptor(fid& queue, int& descriptor) {
    DAPL_TRY(check("fi_control", fi_control(&queue, FI_GETWAIT, &descriptor)));
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return Status::ok();
}

}  // namespace

Engine::Engine(transport::Host& host)
    : host_{host},
      progress_{host.reactor(), lock_, *this},
      completion_watch_{host.reactor(), call<&Engine::on_completions>(this)},
      event_watch_{host.reactor(), call<&Engine::on_events>(this)},
      settle_timer_{host.reactor(), call<&Engine::on_completions>(this)},
      keepalive_timer_{host.reactor(), call<&Engine::keepalive>(this)} {}

Status Engine::open(const Address& address, const std::string& provider) {
    keepalive_interval_ = std::chrono::milliseconds{setting("DAPL_OFI_TIMEOUT_MS", 30'000)};
    keepalive_interval_ /= Wire::silent_intervals_to_break + 1;
    DAPL_TRY(load_library());
    DAPL_TRY(find_provider(address, provider));
    DAPL_TRY(open_into(fabric_, "fi_fabric",
                       [&](auto made) { return library().open_fabric(info_->fabric_attr, made, nullptr); }));
    DAPL_TRY(
        open_into(domain_, "fi_domain", [&](auto made) { return fi_domain(fabric(), info_.get(), made, nullptr); }));
    return open_queues();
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

Status Engine::open_queues() {
    fi_eq_attr events{};
    events.wait_obj = FI_WAIT_FD;
    DAPL_TRY(open_into(events_, "fi_eq_open", [&](auto made) { return fi_eq_open(fabric(), &events, made, nullptr); }));
    fi_cq_attr completions{};
    completions.format = FI_CQ_FORMAT_MSG;
    completions.wait_obj = FI_WAIT_FD;
    DAPL_TRY(open_into(completions_, "fi_cq_open",
                       [&](auto made) { return fi_cq_open(domain_.get(), &completions, made, nullptr); }));
    DAPL_TRY(wait_descriptor(completions_->fid, completion_descriptor_));
    int descriptor = -1;
    DAPL_TRY(wait_descriptor(events_->fid, descriptor));
    return event_watch_.start(descriptor);
}

Status Engine::open_endpoint(fi_info* request, Wire& wire, Owned<fid_ep>& endpoint) {
    DAPL_TRY(open_into(endpoint, "fi_endpoint", [&](auto made) {
        return fi_endpoint(domain_.get(), request != nullptr ? request : info_.get(), made, &wire);
    }));
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(endpoint.get(), &events_->fid, 0)));
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(endpoint.get(), &completions_->fid, FI_TRANSMIT | FI_RECV)));
    return check("fi_enable", fi_enable(endpoint.get()));
}

uint64_t Engine::add(Wire& wire) {
    wires_.emplace(++last_number_, &wire);
    if (!keepalive_timer_.is_running() && keepalive_interval_.count() > 0) keepalive_timer_.start(keepalive_interval_);
    return last_number_;
}

void Engine::schedule_ack(Wire& wire, bool is_urgent) {
    if (is_urgent) wire.ListHook<OwesAck>::unlink();
    if (!wire.ListHook<OwesAck>::is_linked()) (is_urgent ? urgent_acks_ : delayed_acks_).push_back(wire);
    note_send();
}

void Engine::note_borrower(Wire& wire) { borrowers_.push_back(wire); }

void Engine::send_acks(List<Wire, OwesAck>& wires) {
    wires.clear_and_dispose([](Wire* wire) { wire->send({.kind = Kind::ack}); });
}

template <class Call>
auto Engine::lending(Call call) {
    if (borrowers_.empty()) return call();
    const auto lending = keys_.lend();
    if (std::exchange(revocations_, keys_.revocations()) != revocations_) {
        for (auto next = borrowers_.begin(); next != borrowers_.end();) (next++)->check_loan();
    }
    return call();
}

/// Returns how many there were.
int Engine::read_completions() {
    const auto deliver = [&](void* context, bool has_succeeded, size_t size) {
        const auto found = wires_.find(Wire::number_in(context));
        if (found != wires_.end()) found->second->on_completion(context, has_succeeded, size);
    };
    std::array<fi_cq_msg_entry, 16> entries;
    const ssize_t count = lending([&] { return fi_cq_read(completions_.get(), entries.data(), entries.size()); });
    for (ssize_t index = 0; index < count; ++index) deliver(entries[index].op_context, true, entries[index].len);
    if (count != -FI_EAVAIL) return static_cast<int>(std::max<ssize_t>(count, 0));

    fi_cq_err_entry failure{};
    if (fi_cq_readerr(completions_.get(), &failure, 0) > 0) deliver(failure.op_context, false, 0);
    return 1;
}

int Engine::drain() {
    int total = 0;
    for (int reads = 0, count = 1; reads < max_reads && count > 0; ++reads) total += count = read_completions();
    if (total == 0) return 0;
    note_activity();
    note_send();
    return total;
}

void Engine::poll(Poll how) {
    const bool is_due = progress_.begin_poll(how);
    if (!how.take(lock_)) return;
    const std::scoped_lock held{std::adopt_lock, lock_};
    if (wires_.empty()) return;
    const dat::NoCancellation no_cancellation;
    send_acks(urgent_acks_);
    if (progress_.take_full_poll()) send_acks(delayed_acks_);
    // A consumer that is known to poll comes back for the rest.
    const int count = progress_.is_polled() && !how.may_wait ? read_completions() : drain();
    if (is_due || count > 0) progress_.end_poll(count, how);
}

void Engine::rest() {
    if (!progress_.is_polled()) return;
    const std::scoped_lock held{lock_};
    const dat::NoCancellation no_cancellation;
    progress_.rest();
    settle();
}

/// Leaves libfabric ready to be waited for. Returns how many completions there were.
int Engine::settle() {
    const int count = drain();
    send_acks(urgent_acks_);
    if (progress_.is_polled()) return count;
    fid* queue = &completions_->fid;
    if (lending([&] { return fi_trywait(fabric(), &queue, 1); }) != FI_SUCCESS) settle_timer_.start({});
    if (!is_watching_) is_watching_ = static_cast<bool>(completion_watch_.start(completion_descriptor_));
    if (!is_watching_) progress_.tick_soon();  // The tick stands in for the watch.
    return count;
}

bool Engine::make_progress() {
    send_acks(delayed_acks_);
    return settle() > 0;
}

/// The watch comes back in the next settle().
void Engine::set_polled(bool is_polled) {
    // Even a watch for no events would have the kernel wake it for each message.
    if (is_polled && std::exchange(is_watching_, false)) completion_watch_.stop();
}

void Engine::on_completions() {
    const std::scoped_lock held{lock_};
    settle();
}

void Engine::on_events() {
    const std::scoped_lock held{lock_};
    const auto wire_of = [](const fid* endpoint) { return static_cast<Wire*>(endpoint->context); };
    for (int reads = 0; reads < max_reads; ++reads) {
        uint32_t type = 0;
        alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + max_private_data> bytes;
        const ssize_t size = fi_eq_read(events_.get(), &type, bytes.data(), bytes.size(), 0);
        if (size == -FI_EAVAIL) {
            fi_eq_err_entry failure{};
            if (fi_eq_readerr(events_.get(), &failure, 0) > 0)
                wire_of(failure.fid)
                    ->on_failed(failure.err, {static_cast<std::byte*>(failure.err_data), failure.err_data_size});
        } else if (size < 0) {
            break;
        } else if (Wire* wire = wire_of(reinterpret_cast<fi_eq_cm_entry*>(bytes.data())->fid); type == FI_CONNECTED) {
            wire->on_connected(std::span{bytes}.first(size).subspan(sizeof(fi_eq_cm_entry)));
        } else {
            drain();  // Its last frames come first.
            wire->on_lost(ECONNRESET);
        }
    }
    fid* queue = &events_->fid;
    fi_trywait(fabric(), &queue, 1);
    settle();  // A new connection has brought a socket to watch.
}

void Engine::keepalive() {
    const std::scoped_lock held{lock_};
    settle();
    for (const auto& [number, wire] : wires_) wire->keepalive();
    if (!wires_.empty()) keepalive_timer_.start(keepalive_interval_);
}

}  // namespace dapl::ofi
