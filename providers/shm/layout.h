// The memory that the two sides of a connection share. The peer may write anything into any of it,
// so a value is read once, and checked before it is used.
#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "providers/software/work_queue.h"

namespace dapl::shm {

using namespace software;

/// Its low byte changes whenever the meaning of something that two processes share does. A new field that may stay 0
/// needs no change.
inline constexpr uint32_t protocol_version = 0x64736804;

inline constexpr uint32_t lane_size = 128 * 1024;
inline constexpr uint32_t max_fragment = 8 * 1024;
/// The most that one system call copies for a peer, which bounds how long that waits for it.
inline constexpr uint32_t copy_limit = 4 * 1024 * 1024;

/// A lane is a ring of records. A message is one record, or a run of them that each carry a fragment. A record is this
/// header, and then any payload that does not fit into it.
struct alignas(cache_line) Header {
    enum Flag : uint8_t {
        filled = 1,
        solicited = Work::solicited,
        by_reference = 8,  ///< A send or a write whose payload is a Reference, for the receiver to read.
        placed = 16,       ///< A write whose data is there already.
        starts_over = 64,  ///< The next record is at the start of the lane.
        alone = 128,       ///< It ends a message, and has found the lane empty.
    };

    /// Its writer's `consumed`. The header that has yet to be filled gets that too, so a poller watches one cache line
    /// for both messages and ACKs.
    std::atomic<uint64_t> acked;
    std::atomic<uint8_t> flags;  ///< Written last. It is cleared before the record ahead of it is published.
    Operation operation;
    uint16_t payload;  ///< Bytes with this record. For a read, the room that the response goes into.
    uint32_t length;   ///< Of the whole message.
    uint32_t key;
    uint32_t immediate;
    uint64_t address;
    std::array<std::byte, 32> data;

    static constexpr bool holds(uint32_t payload) { return payload <= sizeof data; }
    std::byte* payload_of(uint32_t size) { return holds(size) ? data.data() : reinterpret_cast<std::byte*>(this + 1); }
};
static_assert(sizeof(Header) == cache_line);

/// A position counts the bytes of a lane since its connection began. Both sides work out where each record ends, so no
/// offset has to be trusted. One that reaches the end of the lane runs on past it, and the next begins a new lap.
inline uint64_t end_of_record(uint64_t start, uint32_t payload, bool starts_over) {
    const uint64_t next_lap = start - start % lane_size + lane_size;
    const uint64_t end = start + sizeof(Header) + (Header::holds(payload) ? 0 : round_up_to_lines(payload));
    return starts_over ? next_lap : std::min(end, next_lap);
}

inline void prepare_to_write(void* line) {
#if defined(__x86_64__)
    asm("prefetchw (%0)" : : "r"(line));  // The builtin would need a newer processor than the compiler assumes.
#else
    __builtin_prefetch(line, 1);
#endif
}

/// The payload of an atomic: its operand, and its swap. The response takes the place of the first.
using Operands = std::array<uint64_t, 2>;

using Ranges = std::array<iovec, max_segments>;

/// Where a message lies, by its sender's keys. A record has only as many segments as are used.
struct Reference {
    std::array<std::byte, tail_size> tail;  ///< A copy of its end, which the receiver places last.
    std::array<transport::Segment, max_segments> segments;
};

/// Tells the peer that this side is copying to or from its memory.
struct Access {
    std::atomic<uint32_t> sequence;  ///< Odd while it is.
    std::atomic<pid_t> thread;       ///< The one that copies.
    Ranges ranges;                   ///< What the kernel is given. The peer empties them to cancel the copy.
};

/// The start of a large message's target, which its sender may copy into while this side copies the rest.
struct Share {
    std::atomic<uint64_t> offered;  ///< The end of the message's record. Whichever side clears it does the copy.
    std::atomic<uint32_t> length;
    std::atomic<uint32_t> count;
    std::atomic<uint64_t> done;  ///< The last of the peer's offers that this side has copied.
    Ranges ranges;
};

enum SideState : uint32_t { is_open, is_closed, is_broken };

/// What one side tells the other. Processors fetch cache lines in pairs, so each part has a pair to itself.
struct Side {
    alignas(2 * cache_line) std::atomic<uint64_t> consumed;  ///< The position up to which the peer's lane is done.
    std::atomic<uint32_t> lacks_receive;  ///< The next record is waiting for one. Only `datctl show` asks.

    alignas(2 * cache_line) std::atomic<uint32_t> wants_wakeup;  ///< The peer clears it, and writes to the socket.
    std::atomic<uint32_t> state;
    std::atomic<uint32_t> nak;            ///< Once broken, the DAT status of the record that it stopped at.
    std::atomic<uint32_t> reads_buffers;  ///< Whether it takes messages by reference.
    std::atomic<uint64_t> declined;       ///< The end of one that it could not read after all.
    std::atomic<uint32_t> is_polling;     ///< While it is set, this side will look at the rings unasked.
    std::atomic<uint32_t> allows_copies;  ///< It can tell when the peer is outside a copy, so the peer may make any.

    alignas(2 * cache_line) Access access;
    alignas(2 * cache_line) Share share;
};

/// One side's requests.
struct alignas(4096) Lane {
    std::array<Header, (lane_size + max_fragment) / sizeof(Header)> lines;

    Header& at(uint64_t position) { return lines[position % lane_size / sizeof(Header)]; }
};

/// Index 0 is the active side's.
struct Rings {
    std::array<Side, 2> sides;
    std::array<Lane, 2> lanes;
};

}  // namespace dapl::shm
