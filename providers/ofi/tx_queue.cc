#include "providers/ofi/tx_queue.h"

#include <algorithm>
#include <utility>

namespace dapl::ofi {
namespace {

/// An injected packet has no completion, and libfabric may keep any number of them for a peer that does not read. So
/// after this many, each packet takes a slot, until a completion shows that the stream moves.
constexpr uint32_t max_injected_in_a_row = 16;

/// A send that takes longer than this has waited for the link, and not only for the next poll.
constexpr std::chrono::milliseconds slow_send{100};

}  // namespace

bool TxQueue::has_lent() const {
    return std::ranges::any_of(slots_, [](const Packet::Owner& packet) { return packet && packet->iov.size() > 1; });
}

std::byte* TxQueue::begin_frame(uint32_t& size) {
    if (sizeof(Header) + size + (open_ ? open_->iov[0].iov_len : 0) > small_packet)
        wants_large_ = has_needed_large_ = true;
    if (open_ && space() < sizeof(Header) + std::min(size, max_private_data)) seal();
    if (!open_ && sealed_ - oldest_ < slot_count) open_ = pool_->take();
    if (!open_) return nullptr;
    size = std::min<uint32_t>(size, space() - sizeof(Header));
    return open_->bytes.data() + open_->iov[0].iov_len + sizeof(Header);
}

void TxQueue::end_frame(const Header& header, std::span<const iovec> lent) {
    size_t& used = open_->iov[0].iov_len;
    std::memcpy(&open_->bytes[used], &header, sizeof header);
    used += sizeof header + (lent.empty() ? header.payload.value() : 0);
    for (const iovec& each : lent) open_->iov.push_back(each);
    if (!lent.empty() || space() == 0) seal();
}

void TxQueue::seal() {
    // A frame that was begun may have been given up.
    if (open_ && open_->iov[0].iov_len == 0) open_.reset();
    if (!open_) return;
    open_->bytes[offsetof(Header, next_is_large)] = std::byte{wants_large_};
    capacity_ = wants_large_ ? limit_ : small_packet;
    slots_[sealed_++ % slot_count] = std::move(open_);
}

ssize_t TxQueue::submit(fid_ep& endpoint, uintptr_t context) {
    while (submitted_ != sealed_) {
        const uint32_t slot = submitted_ % slot_count;
        const auto& iov = slots_[slot]->iov;
        const bool injects = iov.size() == 1 && iov[0].iov_len <= max_injected && injected_ < max_injected_in_a_row;
        const ssize_t result =
            injects ? fi_inject(&endpoint, iov[0].iov_base, iov[0].iov_len, 0)
                    : fi_sendv(&endpoint, iov.data(), nullptr, iov.size(), 0, reinterpret_cast<void*>(context + slot));
        if (result != 0) return result;
        ++submitted_;
        if (injects) {
            ++injected_;
            release(slot);
        } else {
            slots_[slot]->submitted_at = std::chrono::steady_clock::now();
        }
    }
    return 0;
}

void TxQueue::on_completion(uint32_t slot) {
    const Packet& packet = *slots_[slot];
    if (std::chrono::steady_clock::now() - packet.submitted_at > slow_send) {
        limit_ = min_limit;
    } else {
        size_t size = 0;
        for (const iovec& each : packet.iov) size += each.iov_len;
        limit_ = std::min<size_t>(limit_ + size / 8, large_packet);
    }
    injected_ = 0;
    release(slot);
}

void TxQueue::release(uint32_t slot) {
    slots_[slot].reset();
    while (oldest_ != submitted_ && !slots_[oldest_ % slot_count]) ++oldest_;
}

bool TxQueue::shrink() {
    wants_large_ = std::exchange(has_needed_large_, false);
    if (!wants_large_) limit_ = min_limit;
    return !wants_large_ && capacity_ > small_packet;
}

}  // namespace dapl::ofi
