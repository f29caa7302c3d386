// The memory that the two sides of a connection share. The peer may write anything into any of it,
// so a value is read once, and checked before it is used.
#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace dapl::shm {

/// Changes whenever anything that two processes share does.
inline constexpr uint32_t protocol_version = 0x64736801;

inline constexpr uint32_t max_segments = 32;
inline constexpr uint32_t slot_count = 256;
inline constexpr uint32_t data_size = 128 * 1024;
inline constexpr uint32_t max_fragment = 16 * 1024;
inline constexpr size_t cache_line = 64;

enum class SlotKind : uint8_t { send = 1, write, read, fetch_add, compare_swap };

/// A message is one slot, or a run of them that each carry a fragment.
struct Header {
    enum Flag : uint8_t {
        solicited = 1,
        with_immediate = 2,
        with_invalidate = 4,
        by_reference = 8,  ///< A send whose payload lists its buffers, for the receiver to read.
        placed = 16,       ///< A write whose data is there already.
    };

    SlotKind kind;
    uint8_t flags;
    uint32_t payload;  ///< Bytes with this slot. For a read, the room that the answer goes into.
    uint32_t length;   ///< Of the whole message.
    uint32_t key;
    uint32_t immediate;
};

struct alignas(cache_line) Slot {
    std::atomic<uint32_t> sequence;  ///< Written last. The first slot has 1.
    Header header;
    uint64_t address;
    std::array<std::byte, 32> data;  ///< A payload that fits. Others are in the data ring.
};
static_assert(sizeof(Slot) == cache_line);

/// The payload of an atomic.
struct AtomicWords {
    uint64_t operand;  ///< Replaced by the earlier value of the target.
    uint64_t swap;
};

/// Where in the data ring the payloads go. Both sides work it out, so no offset has to be trusted.
class DataCursor {
public:
    [[nodiscard]] uint32_t position() const { return position_; }

    /// Returns the offset of a payload of up to max_fragment bytes, which never wraps.
    uint32_t advance(uint32_t payload) {
        const uint32_t size = (payload + cache_line - 1) & ~(cache_line - 1);
        if (position_ % data_size + size > data_size) position_ += data_size - position_ % data_size;
        const uint32_t offset = position_ % data_size;
        position_ += size;
        return offset;
    }

private:
    uint32_t position_{};
};

/// Tells the peer that this side is copying to or from its memory.
struct Access {
    std::atomic<uint32_t> sequence;  ///< Odd while it is.
    iovec range;                     ///< What the kernel is given. The peer empties it to call the copy off.
};

enum SideState : uint32_t { is_open, is_closed, is_broken };

/// What one side tells the other.
struct Side {
    alignas(cache_line) std::atomic<uint32_t> consumed;  ///< How many of the peer's slots are done.

    alignas(cache_line) std::atomic<uint32_t> wants_bell;  ///< The peer clears it, and writes to the socket.
    std::atomic<uint32_t> state;
    std::atomic<uint32_t> refusal;        ///< Once broken, the DAT status of the slot that it stopped at.
    std::atomic<uint32_t> reads_buffers;  ///< Whether it takes sends by reference.
    std::atomic<uint32_t> declined;       ///< The sequence of one that it could not read after all.

    alignas(cache_line) Access access;
};

/// One side's requests.
struct Lane {
    alignas(4096) std::array<Slot, slot_count> slots;
    alignas(4096) std::array<std::byte, data_size> data;

    /// `slot` is this lane's.
    std::byte* payload_of(Slot& slot, uint32_t payload, DataCursor& cursor) {
        return payload <= slot.data.size() ? slot.data.data() : &data[cursor.advance(payload)];
    }
};

/// Index 0 is the active side's.
struct Rings {
    std::array<Side, 2> sides;
    std::array<Lane, 2> lanes;
};

}  // namespace dapl::shm
