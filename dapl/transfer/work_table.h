// Leads each completion to the queue that posted its work. Used under the adapter's lock.
//
// A work id is a queue's slot here and a sequence number, not a pointer. Devices deliver
// completions for queues that are gone, and those must find nothing.
#pragma once

#include <vector>

#include "dapl/transport/work.h"

namespace dapl {

class SharedReceiveQueue;
class WorkQueue;

class WorkTable {
public:
    /// At most one of the two queues is set.
    struct Slot {
        WorkQueue* queue{};
        SharedReceiveQueue* shared{};
        uint32_t next_sequence{};
        uint32_t next_vacant = UINT32_MAX;
    };

    /// The id must have come from a WorkSource of this table.
    [[nodiscard]] const Slot& slot_of(transport::WorkId id) const { return slots_[id >> 32]; }
    /// So many more sources can then be made without fail.
    void reserve(size_t count) {
        if (slots_.size() + count > slots_.capacity()) slots_.reserve(2 * (slots_.size() + count));
    }

private:
    friend class WorkSource;

    std::vector<Slot> slots_;
    uint32_t first_vacant_ = UINT32_MAX;
};

/// A queue of posted work. It has a slot in the table while it lives.
class WorkSource {
public:
    WorkSource(const WorkSource&) = delete;
    WorkSource& operator=(const WorkSource&) = delete;

protected:
    WorkSource(WorkTable& table, WorkQueue* queue, SharedReceiveQueue* shared);
    ~WorkSource();

    [[nodiscard]] transport::WorkId id_of(uint32_t sequence) const { return first_id_ | sequence; }

    /// The lowest number not yet used, by this queue or by earlier holders of its slot.
    uint32_t next_sequence_{};

private:
    WorkTable& table_;
    transport::WorkId first_id_{};
};

inline WorkSource::WorkSource(WorkTable& table, WorkQueue* queue, SharedReceiveQueue* shared) : table_{table} {
    if (table.first_vacant_ == UINT32_MAX) {
        table.slots_.emplace_back();
        table.first_vacant_ = static_cast<uint32_t>(table.slots_.size() - 1);
    }
    first_id_ = uint64_t{table.first_vacant_} << 32;
    WorkTable::Slot& slot = table.slots_[table.first_vacant_];
    table.first_vacant_ = slot.next_vacant;
    slot.queue = queue;
    slot.shared = shared;
    next_sequence_ = slot.next_sequence;
}

inline WorkSource::~WorkSource() {
    const auto index = static_cast<uint32_t>(first_id_ >> 32);
    table_.slots_[index] = {nullptr, nullptr, next_sequence_, table_.first_vacant_};
    table_.first_vacant_ = index;
}

}  // namespace dapl
