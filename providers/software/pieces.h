// Copies to and from the consumer's memory, so that the end of a message lands last.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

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

/// A message's bytes from `offset` on, in the memory that some segments name.
struct Range {
    transport::Segments segments;
    transport::AccessFlags access;
    Scope scope;
    uint32_t offset;
};

/// The pieces of this process's memory that a range occupies.
///
/// `Keys` has `uint64_t resolve(key, address, length, access, scope)`, and lock() and unlock(). Between those two,
/// no revocation of a key returns, and nothing may be allocated.
class Pieces {
public:
    /// Returns false if a segment's key does not give the access, whether or not `length` bytes reach it.
    /// The segments must be long enough.
    template <class Keys>
    bool resolve(const Keys& keys, const Range& range, uint32_t length) {
        size_t count = 0;
        uint32_t offset = range.offset;
        for (const transport::Segment& segment : range.segments) {
            const uint64_t address = keys.resolve(segment.lmr_context, segment.virtual_address, segment.segment_length,
                                                  range.access, range.scope);
            if (address == 0) return false;
            const uint32_t skipped = std::min(offset, segment.segment_length);
            const uint32_t size = std::min(segment.segment_length - skipped, length);
            offset -= skipped;
            length -= size;
            if (size > 0) pieces_[count++] = {reinterpret_cast<void*>(address + skipped), size};
        }
        count_ = count;
        return true;
    }

    [[nodiscard]] std::span<const iovec> pieces() const { return {pieces_.data(), count_}; }

    void gather(std::byte* target) const {
        for (const iovec& piece : pieces()) {
            copy_bytes(target, static_cast<const std::byte*>(piece.iov_base), piece.iov_len);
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

// These return false, and copy nothing, where a key does not allow it.

template <class Keys>
bool gather(Keys& keys, const Range& source, std::byte* target, uint32_t size) {
    const std::scoped_lock pin{keys};
    Pieces pieces;
    const bool is_allowed = pieces.resolve(keys, source, size);
    if (is_allowed) pieces.gather(target);
    return is_allowed;
}

template <class Keys>
bool scatter(Keys& keys, const Range& target, const std::byte* source, uint32_t size) {
    const std::scoped_lock pin{keys};
    Pieces pieces;
    const bool is_allowed = pieces.resolve(keys, target, size);
    if (is_allowed) pieces.scatter(source);
    return is_allowed;
}

/// Only checks the keys.
template <class Keys>
bool is_accessible(Keys& keys, const Range& range) {
    return gather(keys, range, nullptr, 0);
}

}  // namespace dapl::software
