// What both sides of one round of the mix are to do. Each derives the whole of it from the round's seed.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace test::mix {

class Random {
public:
    explicit Random(uint64_t seed) : engine_{seed} {}

    size_t between(size_t least, size_t most) { return least + engine_() % (most - least + 1); }
    bool one_in(size_t count) { return between(1, count) == 1; }
    /// Every power of two up to `most` is as likely, and the sizes around one are favoured.
    size_t size_up_to(size_t most);

private:
    std::mt19937_64 engine_;
};

/// What the memory of each side holds where no request owns it. No payload has either byte.
inline constexpr std::array<uint8_t, 2> blanks{0xFE, 0xFF};

using Payload = std::span<const uint8_t>;

struct Extent {
    size_t offset;
    size_t length;
};

/// The layout of one LMR. A buffer is the segments of one piece of work, and there is a gap around each segment.
struct Arena {
    size_t size = 1;
    std::vector<std::vector<Extent>> buffers;
};

struct Request {
    enum class Kind { send, write, read };

    Kind kind;
    int flags;
    Payload payload;
    size_t local;     ///< Its buffer in this side's arena.
    size_t remote;    ///< That in the peer's. A send to an SRQ has none.
    bool is_relayed;  ///< It is a read, and the next request passes its buffer on, behind a fence.
};

/// One side of a connection.
struct EndPlan {
    Arena arena;
    std::vector<Request> requests;
    size_t request_depth;
    size_t receive_depth;
    size_t request_evd;
    size_t receive_evd;
    bool uses_srq;
};

/// All but the first come in the middle of the transfers.
enum class Ending { orderly, abrupt, graceful, free_ep, free_lmr };

struct LinkPlan {
    std::array<EndPlan, 2> ends;
    Ending ending;
    size_t ender;       ///< The side that ends it.
    size_t ends_after;  ///< So many of that side's requests have been posted.
};

/// How the events of an EVD are taken.
enum class Style { poll, wait, cno };

struct SidePlan {
    std::vector<Style> evds;
    size_t posters;
    Arena srq_arena;
    size_t srq_depth;
};

/// What the adapter can do.
struct Abilities {
    size_t segments;
    size_t read_segments;
    bool has_srq;
    bool is_iwarp;  ///< A send cannot wait for its receive, and the active side must send first.
    bool frees_busy_lmrs;
    /// Soft-RoCE hangs if it has to send a fenced request again that is a read, or that a read has followed.
    bool reads_wait_for_fences;
    /// Soft-iWARP answers no read while a request of its own waits for one, so two sides that read can deadlock.
    bool reads_one_way;
};

struct Plan {
    static constexpr size_t max_size = 8 << 20;
    static constexpr size_t max_srq_segments = 3;

    Plan(uint64_t seed, const Abilities& abilities);

    uint64_t seed;
    Abilities abilities;
    std::array<SidePlan, 2> sides;
    std::vector<LinkPlan> links;
};

}  // namespace test::mix
