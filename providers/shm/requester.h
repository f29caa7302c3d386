// The half of a channel that carries out this side's requests. It owns those that are not yet
// complete. Used under the adapter's lock.
//
// An RDMA write or read is copied by this thread where the kernel allows it, unless it is a small write
// and the peer is polling. Everything else goes into the lane, for the peer to carry out, and completes
// when the peer has consumed it.
#pragma once

#include "providers/shm/link.h"
#include "providers/software/pieces.h"
#include "providers/software/work_ring.h"

namespace dapl::shm {

class Requester {
public:
    Requester(const Link& link, Lane& lane, transport::QueueCap shape) : link_{link}, lane_{lane}, work_{shape} {}

    void post(const transport::Request& request) {
        if (!post_simply(request)) queue(transport::Request{request});
    }
    /// False while all that is outstanding is suppressed, and needs nothing more from this side.
    [[nodiscard]] bool is_awaited() const {
        return work_.size() > 0 || last_signalled_ - consumed_ - 1 < produced_ - consumed_;
    }
    /// Returns whether anything happened.
    bool progress() { return consumed_ != produced_ && advance(); }
    /// Completes what the peer has done or refused, and does no more.
    void stop();
    /// Gives back the pages of the data ring, if they are not in use.
    void trim();

private:
    /// Up to here, a peer that is polling places a write sooner than a system call would.
    static constexpr uint32_t polled_write_limit = 4096;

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
        /// A simple one has no entry in the work ring. A whole one stands for all of its work's data.
        enum class Kind : uint8_t { fragment, whole, simple, simple_signalled };

        transport::WorkId id;
        uint32_t data_end;
        uint16_t payload;
        Kind kind;
    };

    /// Sends or writes one segment in one slot, if nothing is waiting before it. Returns whether it did.
    bool post_simply(const transport::Request& request);
    void queue(const transport::Request& request);
    [[nodiscard]] bool has_room(const DataCursor& after) const {
        return produced_ - consumed_ < slot_count && after.position() - data_consumed_ <= data_size;
    }
    void hand_over(Slot& slot, const DataCursor& after, const Sent& sent) {
        sent_[produced_ % slot_count] = sent;
        cursor_ = after;
        slot.sequence.store(++produced_, std::memory_order_release);
    }
    void help();
    bool advance();
    bool retire();
    bool retire_slot(uint32_t index);
    void issue();
    /// Returns whether all of the work is on its way or done.
    bool issue(Work& work);
    bool issue_fragments(Work& work);
    bool issue_reference(Work& work);
    template <class Fill>
    bool publish(const Work& work, uint8_t flags, uint32_t payload, Fill fill);
    [[nodiscard]] bool may_copy(const Work& work) const;
    bool copy_directly(const Work& work);
    bool resolve(Pieces& buffers, uint32_t place, uint32_t offset, uint32_t length);
    void finish(DAT_DTO_COMPLETION_STATUS status);
    [[nodiscard]] bool is_lane_empty() const { return consumed_ == produced_; }

    const Link& link_;
    Lane& lane_;
    WorkRing<Work> work_;
    uint32_t fully_issued_{};  ///< How many of the oldest.
    uint32_t produced_{};
    uint32_t consumed_{};
    uint32_t last_signalled_{};  ///< The sequence of a simple slot.
    DataCursor cursor_;
    uint32_t data_consumed_{};
    uint32_t data_trimmed_{};
    bool awaits_reference_{};  ///< Nothing follows a send by reference, which the peer may decline.
    bool is_stopped_{};
    std::array<Sent, slot_count> sent_;
};

inline bool Requester::post_simply(const transport::Request& request) {
    const bool is_send = request.operation == transport::Operation::send;
    const bool suits = is_send || (request.operation == transport::Operation::write &&
                                   link_.peer.is_polling.load(std::memory_order_relaxed) != 0);
    if (!suits || request.segments.size() != 1 || request.length > (is_send ? max_fragment : polled_write_limit) ||
        request.fenced || fully_issued_ < work_.size() || awaits_reference_ || is_stopped_)
        return false;

    Slot& slot = lane_.slots[produced_ % slot_count];
    DataCursor cursor = cursor_;
    std::byte* payload = lane_.payload_of(slot, request.length, cursor);
    if (!has_room(cursor)) return false;
    {
        const std::scoped_lock lock{link_.keys.lock()};
        const transport::Segment& source = request.segments[0];
        const uint64_t address = link_.keys.keys().resolve(source.lmr_context, source.virtual_address, request.length,
                                                           DAT_MEM_PRIV_LOCAL_READ_FLAG, link_.scope);
        if (address == 0) return false;
        copy_bytes(payload, reinterpret_cast<const std::byte*>(address), request.length);
    }
    slot.header = {is_send ? SlotKind::send : SlotKind::write,
                   request.solicited ? uint8_t{Header::solicited} : uint8_t{},
                   request.length,
                   request.length,
                   request.rkey,
                   0};
    slot.address = request.remote_address;
    hand_over(
        slot, cursor,
        {request.id, cursor.position(), 0, request.signalled ? Sent::Kind::simple_signalled : Sent::Kind::simple});
    if (produced_ - consumed_ + lookahead < slot_count)
        prepare_to_write(lane_.slots[(produced_ + lookahead) % slot_count]);
    if (request.signalled) last_signalled_ = produced_;
    link_.alert_peer();
    return true;
}

}  // namespace dapl::shm
