#include "providers/ofi/fabric/stream.h"

namespace dapl::ofi {
namespace {

/// Fills `target` with what follows the first `done` bytes. Returns false if a key is bad.
bool fill(std::span<std::byte> target, std::span<const std::byte> own, const Payload* payload, size_t done) {
    const size_t skipped = std::min(done, own.size());
    const size_t copied = std::min(own.size() - skipped, target.size());
    std::copy_n(own.data() + skipped, copied, target.data());
    if (copied == target.size()) return true;
    Range rest = payload->range;
    rest.offset += done - skipped;
    return gather(payload->keys, rest, target.data() + copied, target.size() - copied);
}

}  // namespace

void Stream::open(std::shared_ptr<Peer> peer, uint64_t name) {
    close();
    peer_ = std::move(peer);
    name_ = name;
}

void Stream::close() {
    for (Buffer*& each : arrived_) {
        if (each != nullptr) endpoint_.recycle(*std::exchange(each, nullptr));
    }
    released_ = last_credit_sent_ = consumed_;
    peer_.reset();
}

ssize_t Stream::write(std::span<const std::byte> own, const Payload* payload) {
    const size_t size = own.size() + (payload != nullptr ? payload->size : 0);
    size_t done = 0;
    ssize_t result = -EAGAIN;
    while (done < size && has_credit()) {
        result = write_packet(own, payload, done, size - done);
        if (result < 0) break;
        done += result;
        ++sent_;
        last_credit_sent_ = consumed_;
    }
    return done > 0 ? static_cast<ssize_t>(done) : result;
}

ssize_t Stream::write_packet(std::span<const std::byte> own, const Payload* payload, size_t done, size_t rest) {
    if (Buffer* buffer = rest > endpoint_.inject_room() ? endpoint_.take_buffer(*peer_) : nullptr) {
        const uint32_t size = std::min<size_t>(rest, endpoint_.send_room());
        if (!fill({buffer->payload(), size}, own, payload, done)) {
            endpoint_.put_back(*buffer);
            return -EFAULT;
        }
        buffer->header() = next_header();
        const ssize_t result = endpoint_.send(peer_, *buffer, size);
        return result == 0 ? size : result;
    }

    // This also keeps a stream moving while other peers hold the buffers.
    std::array<std::byte, RdmEndpoint::max_injected> room;
    const std::span bytes{room.data(), std::min<size_t>(rest, endpoint_.inject_room())};
    if (bytes.empty()) return -EAGAIN;
    if (!fill(bytes, own, payload, done)) return -EFAULT;
    const ssize_t result = endpoint_.inject(*peer_, next_header(), bytes);
    return result == 0 ? std::ssize(bytes) : result;
}

size_t Stream::read(std::span<const iovec> buffers) {
    size_t count = 0;
    for (const iovec& each : buffers) {
        for (size_t filled = 0; filled < each.iov_len;) {
            if (!has_packet()) return count;
            const Buffer& packet = *arrived_[consumed_ % window];
            const size_t size = std::min<size_t>(each.iov_len - filled, packet.size - offset_);
            std::memcpy(static_cast<std::byte*>(each.iov_base) + filled, packet.payload() + offset_, size);
            filled += size;
            count += size;
            offset_ += size;
            if (offset_ < packet.size) continue;
            offset_ = 0;
            ++consumed_;
        }
    }
    return count;
}

ssize_t Stream::settle() {
    for (; released_ != consumed_; ++released_)
        endpoint_.recycle(*std::exchange(arrived_[released_ % window], nullptr));
    if (!owes_credit()) return 0;
    const ssize_t result = endpoint_.inject(*peer_, next_header(), {});
    if (result == 0) last_credit_sent_ = consumed_;
    return result;
}

bool Stream::accept(Buffer& packet) {
    const PacketHeader header = packet.header();
    Buffer*& place = arrived_[header.number % window];
    const bool has_data = peer_ && packet.size > 0;
    const bool has_place = header.number - consumed_ < window && place == nullptr;
    if (has_data && has_place) {
        place = &packet;
    } else {
        endpoint_.recycle(packet);
    }
    confirm(header.consumed);
    return !has_data || has_place;
}

bool Stream::confirm(uint32_t count) {
    const uint32_t more = count - confirmed_;
    if (more == 0 || more > sent_ - confirmed_) return false;  // It has been overtaken.
    confirmed_ = count;
    return true;
}

}  // namespace dapl::ofi
