// Owns the records of the work that one side of an EP has outstanding, in the order posted, and turns their
// completions into events.
//
// Posts add to its back under the EP's lock, and polls take from its front under the EVD's. Each end has its own
// counter, so neither waits for the other.
#pragma once

#include "dapl/adapter/adapter.h"
#include "dapl/transfer/shared_records.h"
#include "dapl/transfer/work_table.h"

namespace dapl {

/// When a piece of work makes an event.
enum class Report : uint8_t { always, unsignalled, on_failure, never };

/// What the event for a piece of work needs, and the transport does not keep.
struct WorkRecord {
    DAT_DTO_COOKIE cookie;
    uint32_t length;  ///< For a bind, its number.
    transport::Operation operation;
    Report report;

    static WorkRecord of(transport::Operation operation, DAT_DTO_COOKIE cookie, uint32_t length,
                         DAT_COMPLETION_FLAGS flags) {
        Report report = (flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0 ? Report::unsignalled : Report::always;
        if (operation != transport::Operation::receive && (flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0)
            report = Report::on_failure;
        return {cookie, length, operation, report};
    }
};

/// How a kind of work appears in its event.
struct Appearance {
    int operation;
    int extension;
    DAT_EP_COUNTERS counter{};  ///< Of a receive. The next one counts its bytes.
};

/// What has become of a completion.
enum class Outcome : uint8_t { no_event, quiet_event, event };

class WorkQueue final : public CacheAligned {
public:
    /// The EP. Its callbacks come under the EVD's lock.
    struct Owner {
        Object& endpoint;
        std::span<uint64_t> counters;
        Callback on_failure;
        Callback on_shared_receive;
        bool is_datagram;
    };

    WorkQueue(const Owner& owner, WorkTable& table, uint32_t depth);
    ~WorkQueue();
    WorkQueue(const WorkQueue&) = delete;
    WorkQueue& operator=(const WorkQueue&) = delete;

    // These two take the EVD's lock.
    /// Makes it stand for the receives that a QP takes from an SRQ.
    void draw_on(SharedRecords& shared, uint32_t qp_num);
    void set_wakes(Wakes wakes);

    [[nodiscard]] uint32_t size() const {
        return next_.load(std::memory_order_relaxed) - oldest_.load(std::memory_order_acquire);
    }
    [[nodiscard]] uint32_t room() const { return depth_ - size(); }
    /// Whether work up to that mark is outstanding.
    [[nodiscard]] bool awaits(uint32_t mark) const { return static_cast<int32_t>(mark - oldest_) > 0; }

    // These are for the holder of the EP's lock.
    /// A mark for the newest signalled work.
    [[nodiscard]] uint32_t last_signalled() const { return last_signalled_; }
    [[nodiscard]] bool ends_signalled() const { return size() == 0 || last_signalled_ == next_; }
    void name_next_bind(DAT_RMR_HANDLE rmr);

    /// A record at the back of the queue, which is taken out again unless it is committed. It is there before
    /// the transport gets the work, since that may complete at once.
    class Reservation {
    public:
        Reservation(WorkQueue& queue, const WorkRecord& record)
            : queue_{&queue}, sequence_{queue.next_.load(std::memory_order_relaxed)} {
            queue.at(sequence_) = record;
            queue.next_.store(sequence_ + 1, std::memory_order_release);
        }
        ~Reservation() {
            if (queue_ != nullptr) queue_->next_.store(sequence_, std::memory_order_relaxed);
        }
        Reservation(const Reservation&) = delete;
        Reservation& operator=(const Reservation&) = delete;

        [[nodiscard]] transport::WorkId id() const { return queue_->first_id_ | sequence_; }
        void commit(bool is_signalled) {
            if (is_signalled) queue_->last_signalled_ = sequence_ + 1;
            queue_ = nullptr;
        }

    private:
        WorkQueue* queue_;
        uint32_t sequence_;
    };

    // These are for the holder of the EVD's lock.
    /// Retires the work and all before it, and fills in `event` but for its EVD. Work that is not outstanding is
    /// ignored.
    Outcome retire(const transport::Completion& completion, DAT_EVENT& event);
    /// The completion that would flush the oldest work.
    [[nodiscard]] transport::Completion flush_of_oldest() const {
        return {.id = first_id_ | oldest_, .status = DAT_DTO_ERR_FLUSHED};
    }
    /// Forgets all work without an event. It needs the EP's lock too.
    void clear() { oldest_ = next_.load(); }

private:
    static constexpr int no_extension = -1;
    static constexpr int invalidation = -2;

    /// Indexed by Operation, whose last is a receive, and from there on by Arrival.
    static constexpr std::array<Appearance, 14> appearances{{
        {DAT_DTO_SEND, no_extension},
        {DAT_DTO_SEND, no_extension},
        {DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND},
        {DAT_DTO_RDMA_WRITE, no_extension},
        {DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED},
        {DAT_DTO_RDMA_READ, no_extension},
        {DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD},
        {DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP},
        {DAT_DTO_BIND_MW, no_extension},
        {DAT_DTO_RECEIVE, no_extension, DCNT_EP_RECV},
        {DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_RECV_IMMED_DATA, DCNT_EP_RECV_IMM},
        {DAT_DTO_RECEIVE_WITH_INVALIDATE, invalidation, DCNT_EP_RECV},
        {DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA, DCNT_EP_RECV_RDMA_IMM},
        {DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV, DCNT_EP_RECV_UD},
    }};

    [[nodiscard]] WorkRecord& at(uint32_t sequence) const { return records_[sequence & mask_]; }
    Outcome describe(const WorkRecord& record, const transport::Completion& completion, DAT_EVENT& event);
    [[gnu::noinline]] void add_extension(DAT_EVENT& event, int type, uint32_t immediate) const;
    [[gnu::cold]] void note_failure(const WorkRecord& record, DAT_DTO_COMPLETION_STATUS status, uint32_t vendor_error);

    std::atomic<uint32_t> next_;
    std::atomic<uint32_t> oldest_;
    uint32_t last_signalled_;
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
    std::vector<DAT_RMR_HANDLE> rmrs_;  ///< Beside the records, from the first bind on.
};

inline Outcome WorkQueue::retire(const transport::Completion& completion, DAT_EVENT& event) {
    if (shared_ != nullptr) {
        std::unique_lock lock{shared_->lock()};
        const auto cookie = shared_->take(completion.id);
        lock.unlock();
        if (!cookie) return Outcome::no_event;
        owner_.on_shared_receive();
        return describe({*cookie, 0, transport::Operation::receive, Report::always}, completion, event);
    }
    const auto sequence = static_cast<uint32_t>(completion.id);
    const uint32_t oldest = oldest_.load(std::memory_order_relaxed);
    if (sequence - oldest >= next_.load(std::memory_order_acquire) - oldest) [[unlikely]]
        return Outcome::no_event;
    const Outcome outcome = describe(at(sequence), completion, event);
    oldest_.store(sequence + 1, std::memory_order_release);
    return outcome;
}

inline Outcome WorkQueue::describe(const WorkRecord& record, const transport::Completion& completion,
                                   DAT_EVENT& event) {
    using transport::Operation;
    const bool has_failed = completion.status != DAT_DTO_SUCCESS;
    if (has_failed) [[unlikely]]
        note_failure(record, completion.status, completion.vendor_error);
    if (record.report >= (has_failed ? Report::never : Report::on_failure)) return Outcome::no_event;

    const Appearance* appearance = &appearances[static_cast<size_t>(record.operation)];
    uint32_t length = record.length;
    if (record.operation == Operation::receive && !has_failed) {
        appearance += static_cast<size_t>(owner_.is_datagram ? transport::Arrival::datagram : completion.arrival);
        length = completion.length;
        ++owner_.counters[appearance->counter];
        owner_.counters[appearance->counter + 1] += length;
    }
    if (record.operation == Operation::bind) [[unlikely]] {
        event.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
        event.event_data.rmr_completion_event_data = {rmrs_[&record - records_.get()], record.cookie,
                                                      completion.status};
    } else {
        event.event_number = DAT_DTO_COMPLETION_EVENT;
        event.event_data.dto_completion_event_data = {.ep_handle = ep_,
                                                      .user_cookie = record.cookie,
                                                      .status = completion.status,
                                                      .transfered_length = length,
                                                      .operation = static_cast<DAT_DTOS>(appearance->operation),
                                                      .rmr_context = 0};
        if (appearance->extension != no_extension) add_extension(event, appearance->extension, completion.immediate);
    }

    const bool is_quiet = wakes_ == Wakes::if_solicited
                              ? !completion.solicited
                              : wakes_ == Wakes::unless_unsignalled && record.report == Report::unsignalled;
    return is_quiet && !has_failed ? Outcome::quiet_event : Outcome::event;
}

}  // namespace dapl
