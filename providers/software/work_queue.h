// What a software transport keeps in the tails of the core's WQEs, and how far it has come along their ring.
#pragma once

#include "dapl/support/list.h"
#include "dapl/transport/work_ring.h"
#include "providers/software/iov.h"

namespace dapl::software {

struct Work : transport::Wqe {
    DAT_DTO_COMPLETION_STATUS status;
    bool is_inline;                ///< Only of a request.
    transport::Segments segments;  ///< A copy, which follows the whole WQE.

    void keep_segments(transport::Segments given, void* room) {
        auto* copy = static_cast<transport::Segment*>(room);
        segments = {copy, given.size()};
        for (const transport::Segment& each : given) *copy++ = each;
    }
    /// For a request. Inline data is kept too, behind one segment that names it.
    [[gnu::noinline]] void keep_source(transport::Segments given, void* room) {
        if (!is_inline) return keep_segments(given, room);
        auto* data = static_cast<std::byte*>(room) + sizeof(transport::Segment);
        const transport::Segment whole{reinterpret_cast<uintptr_t>(data), length, 0};
        keep_segments({&whole, length > 0 ? 1U : 0U}, room);
        gather_inline(given, data);
    }
};

struct Receive : Work {
    // What has arrived.
    uint32_t received;
    uint32_t immediate;
    transport::Arrival arrival;
    bool is_solicited;
};

/// One of an SRQ's. Those complete out of order, so they have no ring, and pass from list to list.
struct SharedReceive : Receive, ListHook<> {
    transport::WorkId id{};
    transport::Segment* room{};  ///< For its segments.
};

/// Cursors that follow each other along a ring: the core's oldest, `reported`, `seen`, `done`, `posted`, and its next.
struct WorkQueue {
    void open(const transport::WorkRing* opened) {
        ring = opened;
        if (ring != nullptr) reported = seen = done = posted = ring->next();
    }

    [[nodiscard]] uint32_t completed() const { return done.load(std::memory_order_relaxed); }
    void complete(uint32_t count) {
        assert(count <= size());
        done.store(completed() + count, std::memory_order_release);
    }
    /// How many are not complete.
    [[nodiscard]] uint32_t size() const { return posted - completed(); }
    /// `place` counts from the oldest of those.
    template <class Kind>
    [[nodiscard]] Kind& at(uint32_t place) const {
        assert(place < size());
        return static_cast<Kind&>(ring->at(completed() + place));
    }
    /// Takes up the WQE that the core has just added.
    template <class Kind>
    Kind& push() {
        assert(ring->next() == posted + 1);
        auto& work = static_cast<Kind&>(ring->at(posted++));
        work.status = DAT_DTO_SUCCESS;
        return work;
    }

    const transport::WorkRing* ring{};
    uint32_t posted{};  ///< The QP's lock guards it, and changes of the next.
    std::atomic<uint32_t> done{};
    uint32_t seen{};      ///< What a poll has read of `done`. The EVD's lock guards it, and the next.
    uint32_t reported{};  ///< To the core.
};

}  // namespace dapl::software
