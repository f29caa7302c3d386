// The memory that the two sides of a connection share. The peer may write anything into any of it,
// so a value is read once, and checked before it is used.
#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "dapl/support/cache_line.h"
#include "providers/software/iov.h"
#include "providers/software/message.h"

namespace dapl::shm {

using namespace software;

/// Its low byte changes whenever the meaning of something that two processes share does. A new field that may stay 0
/// needs no change.
inline constexpr uint32_t protocol_version = 0x64736804;

inline constexpr uint32_t slot_count = 256;
inline constexpr uint32_t data_size = 128 * 1024;
inline constexpr uint32_t max_fragment = 8 * 1024;
/// The most that one system call copies for a peer, which bounds how long that waits for it.
inline constexpr uint32_t copy_limit = 4 * 1024 * 1024;

/// A message is one slot, or a run of them that each carry a fragment.
struct Header {
    /// The lower bits are those of a Message.
    enum Flag : uint8_t {
        by_reference = 8,  ///< A send or a write whose payload is a Reference, for the receiver to read.
        placed = 16,       ///< A write whose data is there already.
        will_help = 32,    ///< With by_reference: the sender takes a Share.
    };

    Opcode opcode;
    uint8_t flags;
    uint16_t payload;  ///< Bytes with this slot. For a read, the room that the response goes into.
    uint32_t length;   ///< Of the whole message.
    uint32_t key;
    uint32_t immediate;
    uint32_t acked;  ///< What its sender's `consumed` was, which saves the peer a look at that cache line.
};

struct alignas(cache_line) Slot {
    std::atomic<uint32_t> sequence;  ///< Written last. The first slot has 1.
    Header header;
    uint64_t address;
    std::array<std::byte, 32> data;  ///< A payload that fits. Others are in the data ring.
};
static_assert(sizeof(Slot) == cache_line);

/// The sender prefetches the slot this far ahead, so that a stream does not wait for one cache line at a time.
inline constexpr uint32_t lookahead = 8;

inline void prepare_to_write(void* line) {
#if defined(__x86_64__)
    asm("prefetchw (%0)" : : "r"(line));  // The builtin would need a newer processor than the compiler assumes.
#else
    __builtin_prefetch(line, 1);
#endif
}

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

using Ranges = std::array<iovec, max_segments>;

/// Where a message lies, by its sender's keys. A slot has only as many segments as are used.
struct Reference {
    std::array<std::byte, tail_size> tail;  ///< A copy of its end, which the receiver places last.
    std::array<transport::Segment, max_segments> segments;
};

/// Tells the peer that this side is copying to or from its memory.
struct Access {
    std::atomic<uint32_t> sequence;  ///< Odd while it is.
    std::atomic<pid_t> thread;       ///< The one that copies.
    Ranges ranges;                   ///< What the kernel is given. The peer empties them to call the copy off.
};

/// The start of a large message's target, which its sender may copy into while this side copies the rest.
struct Share {
    std::atomic<uint32_t> offered;  ///< The sequence of the message. Whichever side clears it does the copy.
    std::atomic<uint32_t> length;
    std::atomic<uint32_t> count;
    std::atomic<uint32_t> done;  ///< The last of the peer's offers that this side has copied.
    Ranges ranges;
};

enum SideState : uint32_t { is_open, is_closed, is_broken };

/// What one side tells the other. Processors fetch cache lines in pairs, so each part has a pair to itself.
struct Side {
    alignas(2 * cache_line) std::atomic<uint32_t> consumed;  ///< How many of the peer's slots are done.
    std::atomic<uint32_t> lacks_receive;  ///< The next slot is waiting for one. Only `datctl show` asks.

    alignas(2 * cache_line) std::atomic<uint32_t> wants_wakeup;  ///< The peer clears it, and writes to the socket.
    std::atomic<uint32_t> state;
    std::atomic<uint32_t> nak;            ///< Once broken, the DAT status of the slot that it stopped at.
    std::atomic<uint32_t> reads_buffers;  ///< Whether it takes messages by reference.
    std::atomic<uint32_t> declined;       ///< The sequence of one that it could not read after all.
    std::atomic<uint32_t> is_polling;     ///< While it is set, this side will look at the rings unasked.
    std::atomic<uint32_t> allows_copies;  ///< It can tell when the peer is outside a copy, so the peer may make any.

    alignas(2 * cache_line) Access access;
    alignas(2 * cache_line) Share share;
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
