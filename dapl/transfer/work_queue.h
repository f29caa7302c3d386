// Owns the records of the work that one side of an EP has outstanding, in the order posted.
// Used under the adapter's lock.
#pragma once

#include <memory>

#include "dapl/events/event_dispatcher.h"

namespace dapl {

class Endpoint;

/// What the event for a piece of work needs, and the transport does not keep.
struct WorkRecord {
    enum class Report : uint8_t { notify, quietly, on_failure, never };

    static constexpr uint8_t not_plain = UINT8_MAX;

    DAT_DTO_COOKIE cookie;
    /// The DAT_DTOS of work whose success wakes a waiter with an event that has no extension.
    uint8_t plain_operation;
    transport::Operation operation;
    Report report;
    bool is_signalled;
    uint32_t length;  ///< For a bind, its key.
};

class WorkQueue final : public WorkSource {
public:
    WorkQueue(Endpoint& endpoint, EventDispatcher& dispatcher, uint32_t depth, EventDispatcher::Wakes wakes,
              bool is_datagram);
    ~WorkQueue();

    [[nodiscard]] uint32_t size() const { return next_sequence_ - oldest_; }
    /// Beside so much `other` work. It is false until provide().
    [[nodiscard]] bool has_room(uint32_t other = 0) const { return size() + other < room_; }
    [[nodiscard]] bool has_one_slot_left() const { return size() + 1 == room_; }
    /// Allocates the records, once. So an EP that is never used takes no memory for them.
    void provide();
    [[nodiscard]] bool ends_signalled() const { return size() == 0 || at(next_sequence_ - 1).is_signalled; }
    /// Whether any of the outstanding work is signalled.
    [[nodiscard]] bool awaits_completion() const;
    [[nodiscard]] EventDispatcher& dispatcher() const { return dispatcher_; }
    [[nodiscard]] EventDispatcher::Wakes wakes() const { return wakes_; }
    /// It holds for the work that is outstanding too.
    void set_wakes(EventDispatcher::Wakes wakes);
    WorkRecord& newest() { return at(next_sequence_ - 1); }

    void name_next_bind(DAT_RMR_HANDLE rmr) {
        rmrs_.resize(mask_ + 1);
        rmrs_[next_sequence_ & mask_] = rmr;
    }
    [[nodiscard]] DAT_RMR_HANDLE rmr_of(const WorkRecord& bind) const { return rmrs_[&bind - records_.get()]; }
    [[nodiscard]] Endpoint& endpoint() const { return endpoint_; }

    [[nodiscard]] WorkRecord record_for(transport::Operation operation, DAT_DTO_COOKIE cookie, uint32_t length,
                                        DAT_COMPLETION_FLAGS flags) const {
        using enum transport::Operation;
        using Report = WorkRecord::Report;
        WorkRecord record{cookie, WorkRecord::not_plain, operation, Report::notify, true, length};
        if (operation != receive && (flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0) {
            record.report = Report::on_failure;
            record.is_signalled = false;
        } else if ((flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0 &&
                   wakes_ == EventDispatcher::Wakes::unless_unsignalled) {
            record.report = Report::quietly;
        } else if (operation == receive) {
            record.plain_operation = plain_receive_;
        } else if (operation == send || operation == write || operation == read) {
            record.plain_operation = operation == send    ? DAT_DTO_SEND
                                     : operation == write ? DAT_DTO_RDMA_WRITE
                                                          : DAT_DTO_RDMA_READ;
        }
        return record;
    }

    /// A record at the back of the queue, which is taken out again unless it is committed.
    class Reservation {
    public:
        Reservation(WorkQueue& queue, const WorkRecord& record) : queue_{&queue}, sequence_{queue.next_sequence_++} {
            queue.at(sequence_) = record;
        }
        ~Reservation() {
            if (queue_ != nullptr) --queue_->next_sequence_;
        }
        Reservation(const Reservation&) = delete;
        Reservation& operator=(const Reservation&) = delete;

        [[nodiscard]] transport::WorkId id() const { return queue_->id_of(sequence_); }
        void commit() { queue_ = nullptr; }
        /// Commits it, and reports it as flushed.
        Status flush() {
            WorkQueue& queue = *queue_;
            commit();
            queue.flush();
            return Status::ok();
        }

    private:
        WorkQueue* queue_;
        uint32_t sequence_;
    };

    /// Ignores work that is not outstanding.
    void retire(const transport::Completion& completion);
    /// For work that has succeeded with no news but its length. Null, with nothing done, unless it is plain.
    const WorkRecord* retire_plainly(transport::WorkId id);
    /// Reports all that is outstanding as flushed.
    [[gnu::cold]] void flush();
    /// Forgets it without a report.
    void clear() { oldest_ = next_sequence_; }

private:
    /// Of work that has been posted at some time.
    [[nodiscard]] bool is_outstanding(uint32_t sequence) const {
        if (sequence == oldest_) [[likely]]
            return true;
        return sequence - oldest_ < size();
    }
    [[nodiscard]] WorkRecord& at(uint32_t sequence) const { return records_[sequence & mask_]; }

    Endpoint& endpoint_;
    EventDispatcher& dispatcher_;
    EventDispatcher::Wakes wakes_;
    uint8_t plain_receive_{};
    bool is_datagram_;
    uint32_t depth_;
    uint32_t room_{};
    uint32_t mask_;
    uint32_t oldest_;
    std::unique_ptr<WorkRecord[]> records_;
    std::vector<DAT_RMR_HANDLE> rmrs_;  ///< Beside the records, from the first bind on.
};

}  // namespace dapl
