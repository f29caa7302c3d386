// Leads each completion of one CQ to the queue that posted its work. The lock of the CQ's EVD guards it.
//
// A work id is a queue's slot here and a sequence number, not a pointer. Devices deliver completions for
// queues that are gone, and those must find nothing. The receives of an SRQ are found by their QP's number.
#pragma once

#include <unordered_map>
#include <vector>

#include "dapl/support/biased_lock.h"
#include "dapl/transport/work.h"

namespace dapl {

class WorkQueue;

/// What makes the completions of one queue wake a waiter.
enum class Wakes : uint8_t { always, unless_unsignalled, if_solicited };

/// What has become of a completion.
enum class Outcome : uint8_t { no_event, quiet_event, event };

class WorkTable {
public:
    explicit WorkTable(BiasedLock& lock) : lock_{lock} {}

    /// Retires the work and all before it, and fills in `event` but for its EVD. Work that is not outstanding is
    /// ignored. work_queue.h defines it.
    Outcome retire(const transport::Completion& completion, DAT_EVENT& event) const;

    /// How many of the queues wake in that way.
    [[nodiscard]] int count(Wakes wakes) const { return counts_[static_cast<size_t>(wakes)]; }

private:
    friend class WorkQueue;

    struct Slot {
        WorkQueue* queue{};
        uint32_t next_sequence{};  ///< The lowest number that its earlier holders have not used.
        uint32_t next_vacant = UINT32_MAX;
    };

    Outcome retire_shared(const transport::Completion& completion, DAT_EVENT& event) const;

    BiasedLock& lock_;
    std::vector<Slot> slots_;
    uint32_t first_vacant_ = UINT32_MAX;
    std::unordered_map<uint32_t, WorkQueue*> by_qp_num_;  ///< Those that draw on an SRQ.
    std::array<int, 3> counts_{};
};

}  // namespace dapl
