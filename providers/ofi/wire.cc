#include "providers/ofi/wire.h"

#include "providers/ofi/engine.h"

namespace dapl::ofi {
namespace {

/// A shorter payload is copied, so that more frames can follow it in the same system call.
constexpr uint32_t min_lent = 64 * 1024;

}  // namespace

void explain_version(int version, Explanation& explanation) {
    explanation.set("it speaks version %d of the ofi protocol, and we speak version %d (run both on the same dapl-ng)",
                    version, protocol_version);
}

Wire::Wire(Engine& engine, WireObserver& observer) : engine_{engine}, observer_{observer}, tx_{engine.packets()} {}

Status Wire::open(fi_info& info) {
    is_lost_ = false;
    DAPL_TRY(engine_.admit(*this, domain_));
    context_ = domain_->add(*this);
    DAPL_TRY(domain_->open_endpoint(info, *this, endpoint_));
    submit();
    return Status::ok();
}

Status Wire::connect(const Address& address) {
    has_dialled_ = true;
    DAPL_TRY(open(engine_.info()));
    if (const int result = fi_connect(endpoint_.get(), &address, greeting.data(), greeting.size()); result != 0)
        on_lost(-result);
    return Status::ok();
}

Status Wire::accept(fi_info& request) {
    DAPL_TRY(open(request));
    return check("fi_accept", fi_accept(endpoint_.get(), greeting.data(), greeting.size()));
}

Address Wire::local_address() const {
    Address address;
    size_t size = sizeof address;
    fi_getname(&endpoint_->fid, &address, &size);
    return address;
}

void Wire::close() {
    is_lost_ = true;
    SetHook::unlink();
    ListHook<OwesAck>::unlink();
    ListHook<Unflushed>::unlink();
    if (endpoint_ && is_connected_) fi_shutdown(endpoint_.get(), 0);  // A forked child may still hold it open.
    endpoint_.reset();
    is_receiving_ = false;
    tx_ = TxQueue{engine_.packets()};
    large_.reset();
    if (domain_ == nullptr) return;
    domain_->remove(std::exchange(context_, 0));
    engine_.release(*std::exchange(domain_, nullptr));
}

bool Wire::linger() {
    if (is_lost_ || tx_.has_lent()) return false;
    ListHook<OwesAck>::unlink();
    is_lingering_ = true;
    return true;
}

void Wire::on_connected(std::span<const std::byte> cm_data) {
    if (std::exchange(is_connected_, true) || is_lost_) return;
    const int version = cm_data.empty() ? 1 : version_in(cm_data);
    if (!has_dialled_ || version == protocol_version) return observer_.on_connected();
    other_version_ = version;
    on_lost(ECONNRESET);
}

void Wire::on_failed(int number, std::span<const std::byte> cm_data) {
    if (const int version = version_in(cm_data); has_dialled_ && version != protocol_version) other_version_ = version;
    on_lost(other_version_ != 0 ? ECONNRESET : number);
}

void Wire::on_lost(int number) {
    if (std::exchange(is_lost_, true)) return;
    is_lingering_ ? engine_.lingering().on_wire_lost() : observer_.on_lost(number);
}

void Wire::keepalive(bool is_peer_silent) {
    if (!is_connected_ || !is_open()) return;
    if (is_peer_silent) return on_lost(ETIMEDOUT);
    const bool has_heard = silent_intervals_++ == 0;
    // With no room, the peer has packets of ours to acknowledge.
    if (!has_room()) return;
    if (tx_.shrink() || !has_heard)
        send({.kind = Kind::ack, .flags = has_heard ? uint8_t{} : uint8_t{Header::ack_request}});
}

std::byte* Wire::begin_frame(uint32_t& size) {
    if (!is_open()) return nullptr;
    std::byte* payload = tx_.begin_frame(size);
    if (payload == nullptr) on_lost(ENOMEM);
    return payload;
}

void Wire::end_frame(Header header, uint32_t size, std::span<const iovec> lent) {
    header.payload = size;
    header.acked = observer_.acked();
    tx_.end_frame(header, lent);
    ListHook<OwesAck>::unlink();
    is_ack_blocked_ = false;
    if (std::exchange(ack_due, std::nullopt)) carries_urgent_ack_ = true;
}

void Wire::add(const Header& header, std::span<const std::byte> payload) {
    auto size = static_cast<uint32_t>(payload.size());
    std::byte* bytes = begin_frame(size);
    if (bytes == nullptr) return;
    std::ranges::copy(payload, bytes);
    end_frame(header, size);
}

std::optional<uint32_t> Wire::add_data(const Header& header, const Range& data, uint32_t size, Source source) {
    std::byte* bytes = begin_frame(size);
    if (bytes == nullptr) return size;
    Iov lent;
    if (source == Source::stays && size >= min_lent) {
        const std::scoped_lock pin{engine_.keys()};
        if (!lent.resolve(engine_.keys(), data, size)) return std::nullopt;
    }
    const bool is_lent = !lent.entries().empty() && lent.entries().size() < max_iov;
    if (!is_lent && !gather(engine_.keys(), data, bytes, size)) return std::nullopt;
    end_frame(header, size, is_lent ? lent.entries() : std::span<const iovec>{});
    if (tx_.has_sealed()) submit();
    return size;
}

void Wire::flush() {
    ListHook<Unflushed>::unlink();
    carries_urgent_ack_ = false;
    tx_.seal();
    submit();
}

void Wire::flush_soon() {
    if (carries_urgent_ack_ || tx_.has_sealed()) return flush();
    if (!is_lost_ && tx_.has_open()) engine_.scheduler().schedule_flush(*this);
}

/// Gives libfabric the sealed packets, and a receive if it has none. What it has no room for is offered again later.
void Wire::submit() {
    if (is_lost_ || (is_receiving_ && !tx_.has_sealed())) return;
    const dat::NoCancellation no_cancellation;
    const auto check_post = [&](ssize_t result) {
        if (result == -FI_EAGAIN) {
            engine_.scheduler().schedule_flush(*this);
        } else if (result != 0) {
            on_lost(static_cast<int>(-result));
        }
        return result == 0;
    };
    engine_.wake(*domain_);
    check_post(tx_.submit(*endpoint_, context_));
    if (is_receiving_ || is_lost_) return;
    const iovec buffer{receive_buffer().data(), receive_buffer().size()};
    auto* context = reinterpret_cast<void*>(context_ + receive_slot);
    is_receiving_ = check_post(fi_recvv(endpoint_.get(), &buffer, nullptr, 1, 0, context));
}

void Wire::schedule_ack(bool is_urgent) {
    if (is_open()) engine_.scheduler().schedule_ack(*this, is_urgent);
}

void Wire::send_ack() {
    ListHook<OwesAck>::unlink();
    ack_due.reset();
    is_ack_blocked_ = !has_room();
    if (!is_ack_blocked_) send({.kind = Kind::ack});
}

void Wire::on_completion(uint32_t slot, bool has_succeeded, size_t size) {
    if (is_lost_) return;
    if (slot != receive_slot) {
        // A send that has failed is followed by the end of the connection, after the peer's last frames.
        const bool had_room = has_room();
        tx_.on_completion(slot);
        if (had_room || is_lingering_) return;
        observer_.on_room();
        return is_ack_blocked_ ? send_ack() : flush();
    }
    // Before it is connected, the event queue gives the reason.
    if (!has_succeeded) return is_connected_ ? on_lost(ECONNRESET) : void();
    if (!is_connected_) on_connected(std::as_bytes(std::span{greeting}));  // Its event has yet to be read.
    silent_intervals_ = 0;
    on_packet(size);
    is_receiving_ = false;
    flush();
}

void Wire::on_packet(size_t size) {
    std::span<const std::byte> rest = receive_buffer().first(size);
    std::optional<bool> next_is_large;
    do {
        const auto header = decode(rest);
        if (!header) return on_lost(EPROTO);
        if (!next_is_large) next_is_large = header->next_is_large != 0;
        // The sender of a long message hears from us in its course, since its own keepalives wait behind it.
        if (header->kind == Kind::request || header->kind == Kind::response) schedule_ack(false);
        if (header->kind == Kind::ack && header->has(Header::ack_request)) schedule_ack(true);
        if (!is_lingering_) {
            observer_.on_frame(*header, rest.data() + sizeof(Header));
        } else if (header->kind == Kind::dreq) {
            on_lost(0);
        }
        rest = rest.subspan(sizeof(Header) + header->payload);
    } while (!rest.empty() && !is_lost_);

    if (!*next_is_large) return large_.reset();
    if (!large_) large_ = engine_.packets().take();
    if (!large_) on_lost(ENOMEM);
}

}  // namespace dapl::ofi
