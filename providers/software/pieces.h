// Copies to and from the consumer's memory, so that the end of a message lands last.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "providers/software/keys.h"

namespace dapl::software {

/// Consumers watch the last byte or the last word of a buffer, and then read the rest.
inline constexpr size_t tail_size = 8;

/// memcpy, without a call for a word or two.
inline void copy_bytes(std::byte* target, const std::byte* source, size_t size) {
    if (size < 8 || size > 16) {
        std::memcpy(target, source, size);
        return;
    }
    std::memcpy(target, source, 8);
    std::memcpy(target + size - 8, source + size - 8, 8);
}

/// The pieces of this process's memory that a range of a message occupies.
class Pieces {
public:
    /// Returns false if a segment's key does not give `right`, whether or not the range reaches it.
    /// The segments must be long enough.
    template <class Keys>
    bool resolve(const Keys& keys, transport::Segments segments, transport::AccessFlags access, Scope scope,
                 uint32_t offset, uint32_t length) {
        count_ = 0;
        for (const transport::Segment& segment : segments) {
            const uint64_t address =
                keys.resolve(segment.lmr_context, segment.virtual_address, segment.segment_length, access, scope);
            if (address == 0) return false;
            const uint32_t skipped = std::min(offset, segment.segment_length);
            const uint32_t size = std::min(segment.segment_length - skipped, length);
            offset -= skipped;
            length -= size;
            if (size > 0) pieces_[count_++] = {reinterpret_cast<void*>(address + skipped), size};
        }
        return true;
    }

    [[nodiscard]] std::span<const iovec> pieces() const { return {pieces_.data(), count_}; }

    void gather(std::byte* target) const {
        for (const iovec& piece : pieces()) {
            std::memcpy(target, piece.iov_base, piece.iov_len);
            target += piece.iov_len;
        }
    }

    void scatter(const std::byte* source) const {
        for (const iovec& piece : pieces()) {
            place(static_cast<std::byte*>(piece.iov_base), source, piece.iov_len);
            source += piece.iov_len;
        }
    }

    /// The kernel copies piece by piece, so this makes pieces of the last word and the last byte.
    void split_tail() {
        for (const size_t size : {tail_size, size_t{1}}) {
            if (count_ == 0 || pieces_[count_ - 1].iov_len <= size) continue;
            iovec& last = pieces_[count_ - 1];
            last.iov_len -= size;
            pieces_[count_++] = {static_cast<std::byte*>(last.iov_base) + last.iov_len, size};
        }
    }

    /// `size` is not 0.
    static void place(std::byte* target, const std::byte* source, size_t size) {
        const size_t body = size - std::min(size, tail_size);
        if (body > 0) copy_bytes(target, source, body);
        if (size >= tail_size && reinterpret_cast<uintptr_t>(target + body) % tail_size == 0) {
            uint64_t word = 0;
            std::memcpy(&word, source + body, sizeof word);
            return std::atomic_ref{*reinterpret_cast<uint64_t*>(target + body)}.store(word, std::memory_order_release);
        }
        for (size_t at = body; at < size; ++at)
            std::atomic_ref{target[at]}.store(source[at], std::memory_order_release);
    }

private:
    std::array<iovec, max_segments + 2> pieces_;
    size_t count_{};
};

}  // namespace dapl::software
