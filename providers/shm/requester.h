// The half of a channel that carries out this side's requests. It owns those that are not yet
// complete. Used under the adapter's lock.
//
// An RDMA write or read is copied by this thread where the kernel allows it. Everything else goes
// into the lane, for the peer to carry out, and completes when the peer has consumed it.
#pragma once

#include "providers/shm/buffers.h"
#include "providers/shm/link.h"
#include "providers/shm/work_ring.h"

namespace dapl::shm {

class Requester {
public:
    Requester(const Link& link, Lane& lane, transport::QueueShape shape) : link_{link}, lane_{lane}, work_{shape} {}

    void post(const transport::Request& request);
    /// Returns whether anything happened.
    bool progress() { return consumed_ != produced_ && advance(); }
    /// Completes what the peer has done or refused, and does no more.
    void stop();
    /// Gives back the pages of the data ring, if they are not in use.
    void trim();

private:
    struct Work {
        transport::WorkId id;
        transport::Operation operation;
        bool solicited;
        bool fenced;
        bool is_placed;    ///< Its data has been copied directly.
        bool avoids_copy;  ///< A direct copy has failed, so the peer is left to judge it.
        uint32_t length;
        uint32_t key;
        uint32_t immediate;
        uint32_t issued;
        uint32_t retired;
        uint64_t address;
        AtomicWords words;
    };

    /// What is remembered of a slot, since the slot itself cannot be trusted.
    struct Sent {
        std::byte* payload;
        uint32_t size;
        uint32_t data_end;
    };

    bool advance();
    bool retire();
    bool retire_slot(const Sent& sent);
    void issue();
    /// Returns whether all of the work is on its way or done.
    bool issue(Work& work);
    bool issue_fragments(Work& work);
    bool issue_reference(Work& work);
    template <class Fill>
    bool publish(const Work& work, uint8_t flags, uint32_t payload, Fill fill);
    [[nodiscard]] bool may_copy(const Work& work) const;
    bool copy_directly(const Work& work);
    bool resolve(Buffers& buffers, uint32_t place, uint32_t offset, uint32_t length);
    void finish(DAT_DTO_COMPLETION_STATUS status);
    [[nodiscard]] bool is_lane_empty() const { return consumed_ == produced_; }

    const Link& link_;
    Lane& lane_;
    WorkRing<Work> work_;
    uint32_t fully_issued_{};  ///< How many of the oldest.
    uint32_t produced_{};
    uint32_t consumed_{};
    DataCursor cursor_;
    uint32_t data_consumed_{};
    uint32_t data_trimmed_{};
    bool awaits_reference_{};  ///< Nothing follows a send by reference, which the peer may decline.
    bool is_stopped_{};
    std::array<Sent, slot_count> sent_;
};

}  // namespace dapl::shm
