// The buffers that an adapter gives to libfabric, and the pool that owns those not in use. The engine's lock guards it.
#pragma once

#include <sys/uio.h>

#include <boost/container/static_vector.hpp>
#include <chrono>
#include <memory>

#include "providers/ofi/frame.h"

namespace dapl::ofi {

/// What we ask of libfabric for one message.
inline constexpr size_t max_iov = 4;
inline constexpr size_t max_injected = 128;

class PacketPool;

struct Packet {
    struct Recycle {
        inline void operator()(Packet* packet) const;
    };
    using Owner = std::unique_ptr<Packet, Recycle>;

    PacketPool* pool;
    std::chrono::steady_clock::time_point submitted_at;
    /// For a send. The first entry is the used part of `bytes`. Any others are the last frame's payload, which
    /// libfabric reads from the consumer's memory.
    boost::container::static_vector<iovec, max_iov> iov;
    std::array<std::byte, large_packet> bytes;
};

class PacketPool {
public:
    /// Null where there is no memory.
    Packet::Owner take() {
        Packet::Owner packet{spare_count_ > 0 ? spares_[--spare_count_].release() : new (std::nothrow) Packet};
        if (!packet) return nullptr;
        packet->pool = this;
        packet->iov.assign(1, {packet->bytes.data(), 0});
        return packet;
    }

private:
    friend struct Packet::Recycle;

    std::array<std::unique_ptr<Packet>, 32> spares_;
    size_t spare_count_{};
};

void Packet::Recycle::operator()(Packet* packet) const {
    std::unique_ptr<Packet> spare{packet};
    PacketPool& pool = *packet->pool;
    if (pool.spare_count_ < pool.spares_.size()) pool.spares_[pool.spare_count_++] = std::move(spare);
}

}  // namespace dapl::ofi
