// Objects that are never freed, and are reused late, so that a stale pointer to one stays safe to read.
// Any thread may call it, and give_back() neither allocates nor frees.
#pragma once

#include <array>
#include <new>
#include <utility>

#include "dapl/support/scope.h"

namespace dapl {

/// `T` has a member `T* next_vacant`. The first `reserve` lie in the pool itself, which must be static,
/// and the rest come from the heap. One is reused once `quarantine` others have been given back.
template <class T, size_t reserve, size_t quarantine>
class StablePool {
public:
    T& take() {
        if (const std::scoped_lock lock{lock_}; vacant_ > quarantine) {
            --vacant_;
            return *std::exchange(oldest_, oldest_->next_vacant);
        } else if (used_ < reserve) {
            return *::new (&storage_[used_++ * sizeof(T)]) T{};
        }
        return *new T{};
    }

    void give_back(T& object) {
        const std::scoped_lock lock{lock_};
        object.next_vacant = nullptr;
        if (vacant_++ == 0) {
            oldest_ = &object;
        } else {
            newest_->next_vacant = &object;
        }
        newest_ = &object;
    }

private:
    std::mutex lock_;
    T* oldest_{};
    T* newest_{};
    size_t vacant_{};
    size_t used_{};
    alignas(T) std::array<std::byte, reserve * sizeof(T)> storage_{};
};

}  // namespace dapl
