// Owns a first-in, first-out queue of plain data, which can grow. Its owner's lock guards it.
#pragma once

#include <bit>
#include <cassert>
#include <cstdint>

#include "dapl/support/cache_line.h"

namespace dapl {

template <class T>
class Fifo {
public:
    [[nodiscard]] uint32_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }

    /// Returns false, and changes nothing, where there is no memory.
    bool reserve(uint32_t count) { return count <= capacity_ || grow(std::bit_ceil(count)); }

    T& push() {
        assert(size_ < capacity_);
        return at(head_ + size_++);
    }

    void pop(T& item) {
        assert(size_ > 0);
        item = at(head_++);
        // Starting over keeps a long queue that is seldom full within a few cache lines.
        if (--size_ == 0) head_ = 0;
    }

private:
    T& at(uint32_t position) { return items_[position & (capacity_ - 1)]; }

    [[gnu::noinline]] bool grow(uint32_t capacity) {
        Lines<T> items{static_cast<T*>(try_allocate_lines(capacity * sizeof(T)))};
        if (!items) return false;
        for (uint32_t index = 0; index < size_; ++index) items[index] = at(head_ + index);
        items_ = std::move(items);
        capacity_ = capacity;
        head_ = 0;
        return true;
    }

    Lines<T> items_;
    uint32_t capacity_{};
    uint32_t head_{};
    uint32_t size_{};
};

}  // namespace dapl
