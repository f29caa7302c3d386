// Gathers one wire's frames into packets, and owns those until libfabric has sent them. The engine's lock guards it.
//
// A packet is open while it takes frames, then sealed, then submitted to libfabric, and last completed.
//
// Only a whole packet shows the peer that we are alive. So packets grow long only while the link takes them quickly.
#pragma once

#include "providers/ofi/library.h"
#include "providers/ofi/packet.h"

namespace dapl::ofi {

class TxQueue {
public:
    static constexpr uint32_t slot_count = 32;

    explicit TxQueue(PacketPool& pool) : pool_{&pool} {}

    /// Whether it takes more data. The other slots are for the frames that cannot wait.
    [[nodiscard]] bool has_room() const { return sealed_ - oldest_ < slot_count / 2; }
    [[nodiscard]] bool has_open() const { return open_ != nullptr; }
    [[nodiscard]] bool has_sealed() const { return submitted_ != sealed_; }
    /// Whether libfabric may still read the consumer's memory.
    [[nodiscard]] bool has_lent() const;

    /// Returns where the next frame's payload goes, or null if there is neither slot nor memory for it. It lowers
    /// `size` to what fits, but never below max_private_data.
    std::byte* begin_frame(uint32_t& size);
    /// `lent` is the payload, if that has not been copied in.
    void end_frame(const Header& header, std::span<const iovec> lent = {});
    void seal();
    /// Offers libfabric the sealed packets, each with `context` plus its slot. Returns its first refusal, or 0.
    ssize_t submit(fid_ep& endpoint, uintptr_t context);
    void on_completion(uint32_t slot);
    /// Returns whether the peer has a large buffer posted that has not been needed since the last call. If so, the
    /// next packet tells it to post a small one.
    bool shrink();

private:
    static constexpr uint32_t min_limit = 16 * 1024;

    [[nodiscard]] uint32_t space() const { return capacity_ - static_cast<uint32_t>(open_->iov[0].iov_len); }
    void release(uint32_t slot);

    PacketPool* pool_;
    Packet::Owner open_;
    uint32_t capacity_ = small_packet;  ///< Of the open packet. The peer will have a buffer for that much.
    uint32_t limit_ = min_limit;        ///< How much of a large buffer is used.
    bool wants_large_{};
    bool has_needed_large_{};
    uint32_t injected_{};  ///< Since the last completion.
    // Counts of packets. A packet's slot is its number modulo slot_count.
    uint32_t oldest_{};
    uint32_t submitted_{};
    uint32_t sealed_{};
    std::array<Packet::Owner, slot_count> slots_;
};

}  // namespace dapl::ofi
