// Copies to and from the consumer's memory, so that the end of a message lands last.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstring>
#include <mutex>
#include <utility>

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
    bool is_inline{};  ///< The addresses are taken as they are, and the keys are not looked at.
};

/// Calls `visit(address, size)` for each stretch of this process's memory that `length` bytes of the range occupy. It
/// stops, and returns false, at a segment whose key does not give the access, whether or not the bytes reach that.
///
/// `Keys` has `uint64_t resolve(segment, access, scope)`, and lock() and unlock(). Between those two, no revocation
/// of a key returns, and nothing may be allocated. The caller holds that lock.
template <class Keys, class Visit>
bool for_each_iovec(const Keys& keys, const Range& range, uint32_t length, Visit visit) {
    uint32_t offset = range.offset;
    for (const transport::Segment& segment : range.segments) {
        const uint64_t address =
            range.is_inline ? segment.virtual_address : keys.resolve(segment, range.access, range.scope);
        if (address == 0) [[unlikely]]
            return false;
        const uint32_t skipped = std::min(offset, segment.segment_length);
        const uint32_t size = std::min(segment.segment_length - skipped, length);
        offset -= skipped;
        length -= size;
        if (size > 0) [[likely]]
            visit(reinterpret_cast<std::byte*>(address + skipped), size);
    }
    return true;
}

/// Those stretches as an iovec list, for the kernel to copy.
class Iov {
public:
    Iov() = default;
    /// The bytes of a list of up to max_segments entries from `from` up to `to`.
    Iov(std::span<const iovec> list, size_t from, size_t to) {
        size_t length = to - from;
        for (const iovec& each : list) {
            const size_t skipped = std::min(from, each.iov_len);
            const size_t size = std::min(each.iov_len - skipped, length);
            from -= skipped;
            length -= size;
            if (size > 0)
                entries_[count_++] = {reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(each.iov_base) + skipped),
                                      size};
        }
    }

    template <class Keys>
    bool resolve(const Keys& keys, const Range& range, uint32_t length) {
        return for_each_iovec(keys, range, length, [&](std::byte* start, size_t size) {
            entries_[count_++] = {start, size};
        });
    }

    /// There is room for two besides those of a range.
    void append(std::span<std::byte> bytes) { entries_[count_++] = {bytes.data(), bytes.size()}; }

    [[nodiscard]] std::span<const iovec> entries() const { return {entries_.data(), count_}; }

    /// The kernel copies entry by entry, so this gives the last word and the last byte entries of their own.
    void split_tail() {
        for (const size_t size : {tail_size, size_t{1}}) {
            if (count_ == 0 || entries_[count_ - 1].iov_len <= size) continue;
            iovec& last = entries_[count_ - 1];
            last.iov_len -= size;
            entries_[count_++] = {static_cast<std::byte*>(last.iov_base) + last.iov_len, size};
        }
    }

private:
    std::array<iovec, max_segments + 2> entries_;
    size_t count_{};
};

/// Copies so that the last word, or else the last byte, lands last. `size` is not 0.
inline void place(std::byte* target, const std::byte* source, size_t size) {
    const size_t body = size - std::min(size, tail_size);
    if (body > 0) copy_bytes(target, source, body);
    if (size >= tail_size && reinterpret_cast<uintptr_t>(target + body) % tail_size == 0) {
        uint64_t word = 0;
        std::memcpy(&word, source + body, sizeof word);
        return std::atomic_ref{*reinterpret_cast<uint64_t*>(target + body)}.store(word, std::memory_order_release);
    }
    for (size_t at = body; at < size; ++at) std::atomic_ref{target[at]}.store(source[at], std::memory_order_release);
}

inline void gather_inline(transport::Segments source, std::byte* target) {
    for (const transport::Segment& each : source) {
        copy_bytes(target, reinterpret_cast<const std::byte*>(each.virtual_address), each.segment_length);
        target += each.segment_length;
    }
}

// These return false where a key does not allow the copy.

template <class Keys>
bool gather(Keys& keys, const Range& source, std::byte* target, uint32_t size) {
    if (source.is_inline) {
        assert(source.offset == 0);  // It is too short to be split.
        gather_inline(source.segments, target);
        return true;
    }
    const std::scoped_lock pin{keys};
    return for_each_iovec(keys, source, size, [&](const std::byte* start, size_t length) {
        copy_bytes(std::exchange(target, target + length), start, length);
    });
}

template <class Keys>
bool scatter(Keys& keys, const Range& target, const std::byte* source, uint32_t size) {
    const std::scoped_lock pin{keys};
    return for_each_iovec(keys, target, size, [&](std::byte* start, size_t length) {
        place(start, std::exchange(source, source + length), length);
    });
}

/// Only checks the keys.
template <class Keys>
bool is_accessible(Keys& keys, const Range& range) {
    return range.is_inline || gather(keys, range, nullptr, 0);
}

}  // namespace dapl::software
