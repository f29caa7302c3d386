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

    DAT_DTO_COOKIE cookie;
    DAT_RMR_HANDLE rmr;  ///< For a bind. Otherwise null.
    uint32_t length;     ///< For a bind, its key.
    transport::Operation operation;
    Report report;
    bool is_signalled;
};

class WorkQueue final : public WorkSource {
public:
    /// The marker before a graceful disconnect takes no room of the consumer's.
    static constexpr uint32_t spare_depth = 1;

    WorkQueue(Endpoint& endpoint, EventDispatcher& dispatcher, uint32_t depth, EventDispatcher::Wakes wakes);
    ~WorkQueue();

    [[nodiscard]] uint32_t size() const { return next_sequence_ - oldest_; }
    [[nodiscard]] bool has_room() const { return size() < depth_; }
    [[nodiscard]] bool ends_signalled() const { return size() == 0 || at(next_sequence_ - 1).is_signalled; }
    [[nodiscard]] bool awaits_completion() const { return last_signalled_ - oldest_ < size(); }
    [[nodiscard]] EventDispatcher& dispatcher() const { return dispatcher_; }
    [[nodiscard]] EventDispatcher::Wakes wakes() const { return wakes_; }
    WorkRecord& newest() { return at(next_sequence_ - 1); }

    /// A record at the back of the queue, which is taken out again unless it is committed.
    class Reservation {
    public:
        Reservation(WorkQueue& queue, const WorkRecord& record)
            : queue_{&queue}, sequence_{queue.next_sequence_++}, is_signalled_{record.is_signalled} {
            queue.at(sequence_) = record;
        }
        ~Reservation() {
            if (queue_ != nullptr) queue_->next_sequence_ = sequence_;
        }
        Reservation(const Reservation&) = delete;
        Reservation& operator=(const Reservation&) = delete;

        [[nodiscard]] transport::WorkId id() const { return queue_->id_of(sequence_); }
        void commit() {
            if (is_signalled_) queue_->last_signalled_ = sequence_;
            queue_ = nullptr;
        }

    private:
        WorkQueue* queue_;
        uint32_t sequence_;
        bool is_signalled_;
    };

    void retire(uint32_t sequence, const transport::Completion& completion) override;
    /// Reports all that is outstanding as flushed.
    void flush();
    /// Forgets it without a report.
    void clear() { oldest_ = next_sequence_; }

private:
    [[nodiscard]] WorkRecord& at(uint32_t sequence) const { return records_[sequence & mask_]; }

    Endpoint& endpoint_;
    EventDispatcher& dispatcher_;
    EventDispatcher::Wakes wakes_;
    uint32_t depth_;
    uint32_t mask_;
    uint32_t oldest_;
    uint32_t last_signalled_;
    std::unique_ptr<WorkRecord[]> records_;
};

}  // namespace dapl
