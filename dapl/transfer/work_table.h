// Leads each completion to the queue that posted its work. Used under the adapter's lock.
//
// A work id is a queue's slot here and a sequence number, not a pointer. Devices deliver
// completions for queues that are gone, and those must find nothing.
#pragma once

#include <vector>

#include "dapl/transport/work.h"

namespace dapl {

class WorkTable;

/// A queue of posted work. It has a slot in the table while it lives.
class WorkSource {
public:
    WorkSource(const WorkSource&) = delete;
    WorkSource& operator=(const WorkSource&) = delete;

    /// Must ignore a sequence number that is not outstanding.
    virtual void retire(uint32_t sequence, const transport::Completion& completion) = 0;

protected:
    explicit WorkSource(WorkTable& table);
    ~WorkSource();

    [[nodiscard]] transport::WorkId id_of(uint32_t sequence) const { return uint64_t{slot_} << 32 | sequence; }

    /// The lowest number not yet used, by this queue or by earlier holders of its slot.
    uint32_t next_sequence_{};

private:
    WorkTable& table_;
    uint32_t slot_{};
};

class WorkTable {
public:
    void complete(const transport::Completion& completion) {
        const uint64_t slot = completion.id >> 32;
        if (slot >= slots_.size() || slots_[slot].source == nullptr) return;
        slots_[slot].source->retire(static_cast<uint32_t>(completion.id), completion);
    }

private:
    friend class WorkSource;
    static constexpr uint32_t none = UINT32_MAX;

    struct Slot {
        WorkSource* source{};
        uint32_t next_sequence{};
        uint32_t next_vacant = none;
    };

    std::vector<Slot> slots_;
    uint32_t first_vacant_ = none;
};

inline WorkSource::WorkSource(WorkTable& table) : table_{table} {
    if (table.first_vacant_ == WorkTable::none) {
        table.slots_.emplace_back();
        table.first_vacant_ = static_cast<uint32_t>(table.slots_.size() - 1);
    }
    slot_ = table.first_vacant_;
    WorkTable::Slot& slot = table.slots_[slot_];
    table.first_vacant_ = slot.next_vacant;
    slot.source = this;
    next_sequence_ = slot.next_sequence;
}

inline WorkSource::~WorkSource() {
    table_.slots_[slot_] = {nullptr, next_sequence_, table_.first_vacant_};
    table_.first_vacant_ = slot_;
}

}  // namespace dapl
