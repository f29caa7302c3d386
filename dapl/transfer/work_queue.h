// Owns the records of the work that one side of an EP has outstanding, in the order posted, and turns their
// completions into events.
//
// Posts add to its back under the EP's lock, and polls take from its front under the EVD's. Each end has its own
// counter, so neither waits for the other.
#pragma once

#include "dapl/adapter/adapter.h"
#include "dapl/transfer/shared_records.h"
#include "dapl/transfer/work_ages.h"
#include "dapl/transfer/work_table.h"

namespace dapl {

/// What the event for a piece of work needs, and the transport does not keep.
struct WorkRecord {
    static constexpr uint8_t suppressed = DAT_COMPLETION_SUPPRESS_FLAG;
    static constexpr uint8_t unsignalled = DAT_COMPLETION_UNSIGNALLED_FLAG;
    static constexpr uint8_t hidden = 0x40;  ///< The transport reports it, but its success makes no event.
    static constexpr uint8_t marker = 0x80;  ///< Nor does its failure.
    static constexpr uint8_t request_flags =
        suppressed | unsignalled | DAT_COMPLETION_SOLICITED_WAIT_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG;

    DAT_HANDLE subject;  ///< The EP, or the RMR of a bind.
    Cookie cookie;
    uint32_t length;  ///< For a bind, its number.
    transport::Operation operation;
    uint8_t flags;

    [[nodiscard]] bool has(uint8_t any_of) const { return (flags & any_of) != 0; }
    /// Unlike a copy of the whole, this stays in registers.
    [[nodiscard]] WorkRecord fields() const { return {subject, cookie, length, operation, flags}; }
};

/// Adds to a counter of work, and to the one of its bytes, which follows it.
inline void count_work(uint64_t* counters, uint32_t bytes) {
    ++counters[0];
    std::atomic_signal_fence(std::memory_order_seq_cst);  // As one vector, they would take three times as long.
    counters[1] += bytes;
}

class WorkQueue final : public CacheAligned, boost::noncopyable {
public:
    /// The EP. Its callbacks come under the EVD's lock.
    struct Owner {
        Object& endpoint;
        uint64_t* counters;
        Callback on_failure;
        Callback on_watermark;  ///< It has taken a receive from its SRQ, with a watermark of 0.
        const std::atomic<uint32_t>& watermark;
        bool is_datagram;
        ConnectionLog& log;
    };

    WorkQueue(const Owner& owner, WorkTable& table, uint32_t depth);
    ~WorkQueue();

    // These two take the EVD's lock.
    /// Makes it stand for the receives that a QP takes from an SRQ.
    void draw_on(SharedRecords& shared, uint32_t qp_num);
    void set_wakes(Wakes wakes);

    [[nodiscard]] uint32_t size() const {
        return next_.load(std::memory_order_relaxed) - oldest_.load(std::memory_order_acquire);
    }
    [[nodiscard]] uint32_t depth() const { return depth_; }
    [[nodiscard]] uint32_t room() const { return depth_ - size(); }
    /// Whether work up to that mark is outstanding.
    [[nodiscard]] bool awaits(uint32_t mark) const { return static_cast<int32_t>(mark - oldest_) > 0; }

    /// It needs only the adapter's lock.
    void sample(Clock::time_point now) { ages_.sample(oldest_, next_, now); }

    // These are for the holder of the EP's lock.
    /// What `datctl show` says of it. The caller also has the adapter's lock.
    struct Backlog {
        uint32_t size{};
        uint32_t depth{};
        Clock::time_point oldest_post;
        Clock::time_point last_post;
        /// The oldest work that will be reported, or a send that is ahead of it. Empty if all is suppressed.
        const char* awaited = "";
        Clock::time_point awaited_post;
        bool awaited_needs_receive{};
    };
    Backlog backlog(Clock::time_point now);
    /// A mark for the newest work that the transport will report.
    [[nodiscard]] uint32_t last_signalled() const;
    [[nodiscard]] bool ends_signalled() const { return last_signalled() == next_; }
    [[nodiscard]] bool ends_with_marker() const { return size() > 0 && at(next_ - 1).has(WorkRecord::marker); }
    /// How many bytes have to move before the next completion comes.
    [[nodiscard]] uint64_t bytes_to_next_completion() const;

    /// Adds a record before `post(id)` gives the transport the work, since that may complete at once. It is taken out
    /// again unless that succeeds.
    template <class Post>
    Status add(const WorkRecord& record, Post post) {
        const uint32_t sequence = next_.load(std::memory_order_relaxed);
        at(sequence) = record.fields();
        next_.store(sequence + 1, std::memory_order_release);
        std::unique_ptr<WorkQueue, TakeBack> reservation{this};
        DAPL_TRY(post(first_id_ | sequence));
        std::ignore = reservation.release();
        return Status::ok();
    }

    // These are for the holder of the EVD's lock.
    /// The completion that would flush the oldest work.
    [[nodiscard]] transport::Completion flush_of_oldest() const {
        return transport::Completion::of(first_id_ | oldest_, DAT_DTO_ERR_FLUSHED);
    }
    /// Forgets all work without an event. It needs the EP's lock too.
    void clear() { oldest_ = next_.load(); }

private:
    friend class WorkTable;

    struct TakeBack {
        void operator()(WorkQueue* queue) const { --queue->next_; }
    };

    /// How a kind of work appears in its event.
    struct Appearance {
        int operation;
        int16_t extension;
        uint16_t counter;  ///< Of a receive. The next one counts its bytes.
    };
    enum : int16_t { no_extension = -1, invalidation = -2, bind = -3 };

    /// Indexed by Operation, whose last is a receive, and from there on by Arrival.
    static constexpr std::array<Appearance, 14> appearances{{
        {DAT_DTO_SEND, no_extension, 0},
        {DAT_DTO_SEND, no_extension, 0},
        {DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND, 0},
        {DAT_DTO_RDMA_WRITE, no_extension, 0},
        {DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED, 0},
        {DAT_DTO_RDMA_READ, no_extension, 0},
        {DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD, 0},
        {DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP, 0},
        {DAT_DTO_BIND_MW, bind, 0},
        {DAT_DTO_RECEIVE, no_extension, DCNT_EP_RECV},
        {DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_RECV_IMMED_DATA, DCNT_EP_RECV_IMM},
        {DAT_DTO_RECEIVE_WITH_INVALIDATE, invalidation, DCNT_EP_RECV},
        {DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA, DCNT_EP_RECV_RDMA_IMM},
        {DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV, DCNT_EP_RECV_UD},
    }};

    [[nodiscard]] WorkRecord& at(uint32_t sequence) const { return records_[sequence & mask_]; }
    Outcome describe(const WorkRecord& record, const transport::Completion& completion, DAT_EVENT& event);
    [[gnu::noinline]] void add_extension(DAT_EVENT& event, int type, uint32_t immediate) const;
    [[gnu::cold]] void note_failure(DAT_EVENT& event, transport::Operation operation, uint32_t vendor_error) const;

    std::atomic<uint32_t> next_;
    std::atomic<uint32_t> oldest_;
    uint32_t depth_;
    uint32_t mask_;
    Wakes wakes_ = Wakes::always;
    transport::WorkId first_id_;
    Lines<WorkRecord> records_;
    DAT_EP_HANDLE ep_;
    SharedRecords* shared_{};
    Owner owner_;
    WorkTable& table_;
    uint32_t qp_num_{};
    WorkQueue* next_in_bucket_{};
    WorkAges ages_;
};

inline Outcome WorkTable::retire(const transport::Completion& completion, DAT_EVENT& event) const {
    const uint64_t slot = completion.id >> 32;
    if (slot >= size_) return retire_shared(completion, event);
    WorkQueue* queue = slots_[slot].queue;
    if (queue == nullptr) [[unlikely]]
        return Outcome::no_event;
    const auto sequence = static_cast<uint32_t>(completion.id);
    const uint32_t oldest = queue->oldest_.load(std::memory_order_relaxed);
    if (sequence - oldest >= queue->next_.load(std::memory_order_acquire) - oldest) [[unlikely]]
        return Outcome::no_event;
    const WorkRecord record = queue->at(sequence).fields();
    queue->oldest_.store(sequence + 1, std::memory_order_release);
    return queue->describe(record, completion, event);
}

inline Outcome WorkTable::retire_shared(const transport::Completion& completion, DAT_EVENT& event) const {
    WorkQueue* found = buckets_[completion.qp_num & bucket_mask_];
    while (found != nullptr && found->qp_num_ != completion.qp_num) found = found->next_in_bucket_;
    Cookie cookie = 0;
    if (found == nullptr || !found->shared_->take(completion.id, cookie)) return Outcome::no_event;
    WorkQueue& queue = *found;
    if (queue.owner_.watermark.load(std::memory_order_relaxed) == 0) [[unlikely]]
        queue.owner_.on_watermark();
    return queue.describe({queue.ep_, cookie, 0, transport::Operation::receive, 0}, completion, event);
}

inline Outcome WorkQueue::describe(const WorkRecord& record, const transport::Completion& completion,
                                   DAT_EVENT& event) {
    const Appearance* appearance = &appearances[static_cast<size_t>(record.operation)];
    uint32_t length = record.length;
    const DAT_DTO_COMPLETION_STATUS status = completion.status;
    if (status == DAT_DTO_SUCCESS) [[likely]] {
        if (record.has(WorkRecord::suppressed | WorkRecord::hidden)) return Outcome::no_event;
        if (record.operation == transport::Operation::receive) {
            appearance += static_cast<size_t>(owner_.is_datagram ? transport::Arrival::datagram : completion.arrival);
            length = completion.length;
            count_work(&owner_.counters[appearance->counter], length);
        }
    }
    event.event_number = DAT_DTO_COMPLETION_EVENT;
    event.event_data.dto_completion_event_data = {.ep_handle = record.subject,
                                                  .user_cookie = {.as_64 = record.cookie},
                                                  .status = status,
                                                  .transfered_length = length,
                                                  .operation = static_cast<DAT_DTOS>(appearance->operation),
                                                  .rmr_context = 0};
    if (status != DAT_DTO_SUCCESS) [[unlikely]] {
        if (record.has(WorkRecord::marker)) return Outcome::no_event;
        note_failure(event, record.operation, completion.vendor_error);
        return Outcome::event;
    }
    if (appearance->extension != no_extension) add_extension(event, appearance->extension, completion.immediate);
    const bool is_unsolicited = wakes_ == Wakes::if_solicited && !completion.solicited;
    const bool is_unsignalled = wakes_ == Wakes::unless_unsignalled && record.has(WorkRecord::unsignalled);
    return static_cast<Outcome>(static_cast<int>(Outcome::event) - (is_unsolicited || is_unsignalled ? 1 : 0));
}

}  // namespace dapl
