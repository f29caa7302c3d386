// Owns the events that an EVD holds, oldest first. Used under the adapter's lock.
#pragma once

#include <dat2/dat.h>

#include <bit>
#include <memory>
#include <new>

namespace dapl {

class EventQueue {
public:
    [[nodiscard]] uint32_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] uint32_t capacity() const { return capacity_; }

    /// Returns false, and changes nothing, where there is no memory.
    bool reserve(uint32_t count) {
        if (count <= capacity_) return true;
        const uint32_t capacity = std::bit_ceil(count);
        std::unique_ptr<DAT_EVENT[]> events{new (std::nothrow) DAT_EVENT[capacity]};
        if (!events) return false;
        for (uint32_t index = 0; index < size(); ++index) events[index] = at(head_ + index);
        events_ = std::move(events);
        capacity_ = capacity;
        head_ = 0;
        return true;
    }

    /// There must be room.
    DAT_EVENT& push() { return at(head_ + size_++); }

    void pop(DAT_EVENT& event) {
        event = at(head_++);
        // Starting over keeps a long queue that is seldom full within a few cache lines.
        if (--size_ == 0) head_ = 0;
    }

private:
    DAT_EVENT& at(uint32_t position) { return events_[position & (capacity_ - 1)]; }

    std::unique_ptr<DAT_EVENT[]> events_;
    uint32_t capacity_{};
    uint32_t head_{};
    uint32_t size_{};
};

}  // namespace dapl
