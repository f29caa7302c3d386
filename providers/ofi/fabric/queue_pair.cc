#include "providers/ofi/fabric/queue_pair.h"

#include <sys/socket.h>

#include "providers/ofi/fabric/dispatcher.h"

namespace dapl::ofi {
namespace {

using namespace std::chrono_literals;

// The socket and the fabric race each other, so each end waits for what the other may still bring.
constexpr auto time_after_hang_up = 10ms;
constexpr auto time_after_farewell = 1s;
constexpr auto time_after_failure = 100ms;

/// One frame, and a batch of short ones, with room to spare.
constexpr size_t max_tail = size_t{2} * max_payload;
/// A failure that we find ourselves. libfabric's are above 0.
constexpr int undelivered = -1;

}  // namespace

FabricQp::FabricQp(transport::Host& host, Dispatcher& dispatcher, KeyTable& keys, const transport::QpAttr& attr,
                   uint32_t number)
    : RcQp{host, keys, attr, number},
      dispatcher_{dispatcher},
      stream_{dispatcher.endpoint()},
      watch_{host.reactor(), call<&FabricQp::on_socket>(this)},
      deadline_{host.reactor(), call<&FabricQp::on_deadline>(this)} {}

FabricQp::~FabricQp() {
    if (name_) dispatcher_.remove(*name_, *this);
}

Status FabricQp::join(const FabricAddress& peer, uint64_t stream) {
    if (name_) dispatcher_.remove(*std::exchange(name_, std::nullopt), *this);  // That handshake has failed.
    return dat::without_exceptions<Status>([&] {
        std::shared_ptr<Peer> found;
        DAPL_TRY(dispatcher_.endpoint().find_peer(peer, found));
        {
            const std::scoped_lock held{*this};
            stream_.open(std::move(found), stream);
        }
        DAPL_TRY(dispatcher_.add(stream, *this));
        name_ = stream;
        return Status::ok();
    });
}

Status FabricQp::open_carrier(int socket) {
    DAPL_TRY(watch_.start(socket));
    socket_ = socket;
    if (stream_.has_packet()) ask_for_visit();  // It has overtaken the RTU.
    return Status::ok();
}

void FabricQp::close_carrier() {
    watch_.stop();
    deadline_.stop();
    stream_.close();
    tail_ = ByteVector{};
}

ssize_t FabricQp::write(std::span<std::byte> own, const Payload* payload, bool /*has_more*/) {
    if (failure_ != 0 || !is_connected()) return -EAGAIN;
    const ssize_t result = stream_.write(own, payload);
    dispatcher_.stir();
    if (result >= 0 || result == -EAGAIN || (result == -EFAULT && payload != nullptr)) return result;
    on_failure(static_cast<int>(-result));
    return -EAGAIN;
}

ssize_t FabricQp::read(std::span<const iovec> buffers) {
    if (!is_connected()) return -EAGAIN;
    if (const size_t count = stream_.read(buffers); count > 0) return static_cast<ssize_t>(count);
    if (!is_at_tail()) return -EAGAIN;
    if (tail_.empty()) return hang_up_ ? -*hang_up_ : -EAGAIN;
    const size_t count = std::min(tail_.size(), buffers.front().iov_len);
    std::memcpy(buffers.front().iov_base, tail_.data(), count);
    tail_.erase(tail_.begin(), tail_.begin() + static_cast<ptrdiff_t>(count));
    return static_cast<ssize_t>(count);
}

void FabricQp::take_in() {
    // The window and the tail are bounded, so this ends.
    while (receive_frames() && (stream_.has_packet() || is_at_tail())) {}
    transmit();
}

void FabricQp::on_packet(Buffer& packet) {
    if (!stream_.accept(packet)) return finish({.is_disconnect = false, .number = EPROTO});
    if (is_connected()) take_in();
}

void FabricQp::settle_carrier() {
    if (const ssize_t result = stream_.settle(); result < 0 && result != -FI_EAGAIN)
        on_failure(static_cast<int>(-result));
    if (must_retry()) ask_for_visit();
}

bool FabricQp::must_retry() const {
    return failure_ == 0 && ((is_blocked() && stream_.has_credit()) || stream_.owes_credit());
}

void FabricQp::ask_for_visit() {
    if (!std::exchange(is_visited_, true)) dispatcher_.ask_for_visits(*this);
}

bool FabricQp::is_polled() const { return dispatcher_.is_polled(); }

bool FabricQp::visit(bool is_last) {
    if (is_connected() && (stream_.has_packet() || must_retry())) take_in();
    is_visited_ = send_what_is_due(is_last) || (is_connected() && must_retry());
    return is_visited_;
}

void FabricQp::on_failure(int number) {
    if (!is_connected() || failure_ != 0) return;
    failure_ = number;
    if (!last_count_ && !hang_up_) deadline_.start(time_after_failure);
}

void FabricQp::tick(uint32_t max_pings) {
    if (!is_connected()) return;
    const bool has_moved = std::exchange(confirmed_at_tick_, stream_.confirmed()) != stream_.confirmed();
    if (has_moved || !awaits_peer()) {
        pings_without_progress_ = 0;
    } else if (max_pings > 0 && pings_without_progress_ >= max_pings) {
        on_failure(undelivered);
    } else if (!confirmed_at_ping_) {  // A peer that is stopped gets one ping, and all the time that it wants.
        confirmed_at_ping_ = stream_.confirmed();
        say(Note::ping, stream_.sent());
    }
}

/// If that fails, the socket has ended, or the peer reads nothing though it speaks.
void FabricQp::say(Note kind, uint32_t count) const {
    const std::byte byte = note(kind, count);
    send(socket_, &byte, 1, MSG_NOSIGNAL);
}

void FabricQp::on_socket() {
    const std::scoped_lock held{*this};
    if (!is_connected()) return;
    std::array<std::byte, 16 * 1024> room;
    const ssize_t count = recv(socket_, room.data(), room.size(), 0);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) {
        hang_up_ = count < 0 ? errno : 0;
        watch_.stop();
        if (!last_count_) deadline_.start(time_after_hang_up);
    }
    dispatcher_.stir();

    std::span<const std::byte> bytes{room.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
    for (; !bytes.empty() && !last_count_ && is_connected(); bytes = bytes.subspan(1))
        on_note(static_cast<uint8_t>(bytes.front()));
    if (!is_connected()) return;
    if (tail_.size() + bytes.size() > max_tail) return finish({.is_disconnect = false, .number = EPROTO});
    if (!dat::succeeds([&] { tail_.insert(tail_.end(), bytes.begin(), bytes.end()); }))
        return finish({.is_disconnect = false, .number = ENOMEM});
    take_in();
}

void FabricQp::on_note(uint8_t byte) {
    const uint32_t sent = count_in(byte, stream_.consumed());
    switch (static_cast<Note>(byte & ~count_bits)) {
        case Note::ping:
            if (sent != stream_.consumed()) dispatcher_.endpoint().note_missing_packets();
            return say(Note::pong, stream_.consumed());
        case Note::pong: return on_pong(byte);
        case Note::farewell: last_count_ = sent; return deadline_.start(time_after_farewell);
        default: finish({.is_disconnect = false, .number = EPROTO});
    }
}

void FabricQp::on_pong(uint8_t byte) {
    // If the fabric has brought credit meanwhile, the low bits may no longer tell the count.
    if (std::exchange(confirmed_at_ping_, std::nullopt) != stream_.confirmed()) return;
    if (!stream_.confirm(count_in(byte, stream_.confirmed()))) ++pings_without_progress_;
}

void FabricQp::on_deadline() {
    const std::scoped_lock held{*this};
    finish({.is_disconnect = last_count_.has_value(), .number = hang_up_.value_or(ECOMM)});
}

void FabricQp::explain_end(Explanation& explanation) const {
    if (failure_ == 0 || hang_up_) return;
    if (failure_ == undelivered) {
        return explanation.set(
            "the peer runs, but the fabric has brought it nothing for DAPL_OFI_TIMEOUT_MS (are both hosts on that "
            "fabric, and does a firewall let it through?)");
    }
    explanation.set("libfabric has failed: %s (FI_LOG_LEVEL=warn may say more)", library().strerror(failure_));
}

void FabricQp::frame_farewell(ByteVector& unsent) const {
    if (failure_ != 0) unsent.clear();  // So the peer finds the connection broken too.
    if (!unsent.empty() && !dat::succeeds([&] { unsent.insert(unsent.begin(), note(Note::farewell, stream_.sent())); }))
        unsent.clear();
}

}  // namespace dapl::ofi
