#include "providers/ofi/fabric/rdm_endpoint.h"

#include "providers/ofi/random.h"

namespace dapl::ofi {
namespace {

/// For each direction.
constexpr uint32_t first_buffers = 32;
constexpr uint32_t most_buffers = 256;

/// ofi_rxm cuts a longer message into pieces of this size, and may crash if a connection ends between two of them.
constexpr size_t rxm_eager_size = 16 * 1024;

/// It is never destroyed, since it is needed after the destructors of static objects.
struct OpenEndpoints {
    std::mutex lock;
    List<RdmEndpoint> list;
};
OpenEndpoints& open_endpoints() {
    alignas(OpenEndpoints) static std::array<std::byte, sizeof(OpenEndpoints)> storage;
    static auto& all = *new (storage.data()) OpenEndpoints;
    return all;
}

/// A program may exit with its adapters open, and their threads would go on polling while libfabric takes itself down.
/// This runs before that, but after the program's own handlers, which may still use them.
[[gnu::destructor]] void leave_library() {
    is_library_gone = true;
    RdmEndpoint::await_all_callers();
}

/// Held for calls of libfabric, in which a thread must not be cancelled.
class Calling {
public:
    explicit Calling(BiasedLock& lock) : held_{lock} {}
    explicit operator bool() const { return !is_library_gone.load(std::memory_order_relaxed); }

private:
    dat::NoCancellation no_cancellation_;
    std::scoped_lock<BiasedLock> held_;
};

Buffer& buffer_of(void* context) { return static_cast<Buffer&>(*static_cast<fi_context2*>(context)); }

}  // namespace

void RdmEndpoint::await_all_callers() {
    // The exit may have come from a signal handler, in the middle of a call.
    const auto deadline = Clock::now() + std::chrono::milliseconds{200};
    const auto take = [&](auto& lock) {
        std::unique_lock held{lock, std::defer_lock};
        while (!held.try_lock() && Clock::now() < deadline) std::this_thread::yield();
        return held;
    };
    const auto listed = take(open_endpoints().lock);
    if (!listed) return;
    for (RdmEndpoint& each : open_endpoints().list) {
        if (each.process_ == getpid()) take(each.lock_);
    }
}

Status RdmEndpoint::open(const FabricChoice& choice) {
    if (is_library_gone) return fail(error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE), "the process is ending");
    const SignalGuard signals;
    DAPL_TRY(load_library());
    DAPL_TRY(objects_.open(choice));
    size_t size = address_.bytes.size() - 1;
    DAPL_TRY(check("fi_getname", fi_getname(&objects_.ep->fid, address_.bytes.data(), &size)));
    if (!draw(address_.owner)) return fail_errno(errno, "getrandom", "this process");

    const size_t inject_size = std::min<size_t>(objects_.info->tx_attr->inject_size, max_injected);
    const fi_ep_attr& limits = *objects_.info->ep_attr;
    const size_t send_size =
        std::min<size_t>(limits.max_msg_size, limits.protocol == FI_PROTO_RXM ? rxm_eager_size : max_packet_size);
    if (inject_size < sizeof(PacketHeader) || send_size <= sizeof(PacketHeader))
        return fail(not_supported, "libfabric's provider \"%s\" cannot inject 16 bytes", choice.provider.c_str());
    inject_room_ = inject_size - sizeof(PacketHeader);
    send_room_ = send_size - sizeof(PacketHeader);

    List<Buffer> one;
    DAPL_TRY(pool_.grow(objects_, 1, one));
    injected_ = &one.front();
    DAPL_TRY(grow(sends_, first_buffers));
    DAPL_TRY(grow(receives_, std::min<size_t>(first_buffers, objects_.info->rx_attr->size)));
    DAPL_TRY(post_receives());
    const std::scoped_lock listed{open_endpoints().lock};
    open_endpoints().list.push_back(*this);
    return Status::ok();
}

RdmEndpoint::~RdmEndpoint() {
    {
        const std::scoped_lock listed{open_endpoints().lock};
        unlink();
    }
    // An MR that is bound to the endpoint must go before it. Any other is in use until the endpoint has gone.
    if (objects_.ep && (objects_.info->domain_attr->mr_mode & FI_MR_ENDPOINT) != 0) pool_.deregister();
    objects_.ep.reset();
}

Status RdmEndpoint::grow(Supply& supply, uint32_t count) {
    DAPL_TRY(pool_.grow(objects_, count, supply.free));
    supply.count += count;
    return Status::ok();
}

Status RdmEndpoint::find_peer(const FabricAddress& address, std::shared_ptr<Peer>& peer) {
    plug_.fill();
    const Calling calling{lock_};
    return calling ? peers_.find(objects_.av.get(), address, peer) : error(DAT_INVALID_STATE);
}

Buffer* RdmEndpoint::take_buffer(const Peer& peer) {
    const std::scoped_lock held{lock_};
    if (sends_.free.empty()) sends_.is_lacking = true;
    if (sends_.count - taken_ <= peer.sends) return nullptr;
    Buffer& buffer = sends_.free.back();
    sends_.free.pop_back();
    ++taken_;
    return &buffer;
}

void RdmEndpoint::put_back(Buffer& buffer) {
    const std::scoped_lock held{lock_};
    end_send(buffer);
}

void RdmEndpoint::end_send(Buffer& buffer) {
    if (const std::shared_ptr<Peer> peer = std::move(buffer.peer)) --peer->sends;
    sends_.free.push_back(buffer);
    --taken_;
}

ssize_t RdmEndpoint::send(const std::shared_ptr<Peer>& peer, Buffer& buffer, uint32_t size) {
    const Calling calling{lock_};
    buffer.peer = peer;
    ++peer->sends;
    ssize_t result = -FI_ESHUTDOWN;
    if (calling && peer->address != FI_ADDR_NOTAVAIL) {
        result = fi_send(objects_.ep.get(), buffer.start, sizeof(PacketHeader) + size, buffer.descriptor, peer->address,
                         static_cast<fi_context2*>(&buffer));
    }
    if (result != 0) end_send(buffer);
    return result;
}

ssize_t RdmEndpoint::inject(const Peer& peer, const PacketHeader& header, std::span<const std::byte> payload) {
    const Calling calling{lock_};
    if (!calling || peer.address == FI_ADDR_NOTAVAIL) return -FI_ESHUTDOWN;
    injected_->header() = header;
    std::copy_n(payload.data(), payload.size(), injected_->payload());
    return fi_inject(objects_.ep.get(), injected_->start, sizeof header + payload.size(), peer.address);
}

void RdmEndpoint::recycle(Buffer& packet) {
    const std::scoped_lock held{lock_};
    receives_.free.push_back(packet);
}

Status RdmEndpoint::post_receives() {
    while (!receives_.free.empty()) {
        Buffer& buffer = receives_.free.front();
        const ssize_t result = fi_recv(objects_.ep.get(), buffer.start, sizeof(PacketHeader) + send_room_,
                                       buffer.descriptor, FI_ADDR_UNSPEC, static_cast<fi_context2*>(&buffer));
        if (result == -FI_EAGAIN) break;
        DAPL_TRY(check("fi_recv", result));
        receives_.free.pop_front();
    }
    return Status::ok();
}

void RdmEndpoint::poll(Events& events) {
    const Calling calling{lock_};
    if (!calling) return;
    std::ignore = post_receives();  // A failure is logged, and the next poll tries again.
    std::array<fi_cq_msg_entry, decltype(events.list)::static_capacity> entries;
    const ssize_t count = fi_cq_read(objects_.cq.get(), entries.data(), entries.size());
    if (count == -FI_EAGAIN) return;
    if (count == -FI_EAVAIL) return on_error(events);
    if (count < 0) {
        events.error = static_cast<int>(-count);
        return;
    }
    for (const fi_cq_msg_entry& each : std::span{entries}.first(count)) on_completion(each, events);
}

void RdmEndpoint::on_completion(const fi_cq_msg_entry& entry, Events& events) {
    ++events.completions;
    Buffer& buffer = buffer_of(entry.op_context);
    if (buffer.peer) {
        sends_.has_completed = true;
        return end_send(buffer);
    }
    receives_.has_completed = true;
    if (entry.len < sizeof(PacketHeader)) return receives_.free.push_back(buffer);  // It is from no adapter of ours.
    buffer.size = entry.len - sizeof(PacketHeader);
    events.list.push_back({.stream = buffer.header().stream, .packet = &buffer});
}

void RdmEndpoint::on_error(Events& events) {
    fi_cq_err_entry entry{};
    const ssize_t count = fi_cq_readerr(objects_.cq.get(), &entry, 0);
    if (count < 0 && count != -FI_EAGAIN) events.error = static_cast<int>(-count);
    if (count <= 0) return;
    ++events.completions;
    const int error = entry.err != 0 ? std::abs(entry.err) : FI_EOTHER;
    Buffer* buffer = entry.op_context != nullptr ? &buffer_of(entry.op_context) : nullptr;
    if (buffer != nullptr && buffer->peer) {
        events.list.push_back({.stream = buffer->header().stream ^ 1U, .error = error});
        return end_send(*buffer);
    }
    // Nothing tells whose packet this was. Mostly its peer has died. If not, its sender finds that it never arrives.
    log(Level::info, "libfabric has lost a packet: %s", library().strerror(error));
    if (buffer != nullptr) receives_.free.push_back(*buffer);
}

bool RdmEndpoint::may_sleep() {
    const Calling calling{lock_};
    fid* cq = &objects_.cq->fid;
    return calling && wait_descriptor() >= 0 && receives_.free.empty() &&
           fi_trywait(objects_.fabric.get(), &cq, 1) == 0;
}

bool RdmEndpoint::is_sending() {
    const std::scoped_lock held{lock_};
    return taken_ > 0;
}

void RdmEndpoint::note_missing_packets() {
    const std::scoped_lock held{lock_};
    receives_.is_lacking = true;
}

void RdmEndpoint::tick() {
    const Calling calling{lock_};
    if (!calling) return;
    log_asynchronous_errors();
    const auto replace_lost_buffers = [&](Supply& supply, size_t queue_size) {
        const bool is_lacking = std::exchange(supply.is_lacking, false);
        const bool has_completed = std::exchange(supply.has_completed, false);
        if (is_lacking && !has_completed && supply.count + window <= std::min<size_t>(most_buffers, queue_size))
            std::ignore = grow(supply, window);  // A failure is logged, and the next tick tries again.
    };
    replace_lost_buffers(sends_, objects_.info->tx_attr->size);
    replace_lost_buffers(receives_, objects_.info->rx_attr->size);
}

void RdmEndpoint::log_asynchronous_errors() {
    if (!objects_.eq) return;
    uint32_t kind = 0;
    fi_eq_entry entry{};
    while (fi_eq_read(objects_.eq.get(), &kind, &entry, sizeof entry, 0) == -FI_EAVAIL) {
        fi_eq_err_entry failure{};
        if (fi_eq_readerr(objects_.eq.get(), &failure, 0) <= 0) return;
        log(Level::warn, "libfabric reports an error of its endpoint: %s", library().strerror(failure.err));
    }
}

}  // namespace dapl::ofi
