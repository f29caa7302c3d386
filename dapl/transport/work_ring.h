// The ring of one work queue. It owns a WQE for each post, from that post until its event, and it is the only record
// of that work. The core owns the ring. A transport without a card keeps what it needs in a tail behind each WQE.
//
// Posts add to its back under the EP's lock, and polls retire its front under the EVD's. Each end has its own counter,
// so neither waits for the other.
#pragma once

#include <atomic>
#include <bit>
#include <cassert>

#include "dapl/support/cache_line.h"
#include "dapl/support/scope.h"
#include "dapl/support/status.h"
#include "dapl/transport/work.h"

namespace dapl::transport {

struct Wqe {
    static constexpr uint8_t suppressed = DAT_COMPLETION_SUPPRESS_FLAG;
    static constexpr uint8_t unsignalled = DAT_COMPLETION_UNSIGNALLED_FLAG;
    static constexpr uint8_t fenced = DAT_COMPLETION_BARRIER_FENCE_FLAG;
    static constexpr uint8_t solicited = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    static constexpr uint8_t request_flags = suppressed | unsignalled | fenced | solicited;
    static constexpr uint8_t held = 0x20;    ///< Its post has returned before the transport gets it.
    static constexpr uint8_t hidden = 0x40;  ///< The transport reports it, but its success makes no event.
    static constexpr uint8_t marker = 0x80;  ///< An empty write of our own, whose failure makes no event either.

    DAT_HANDLE subject;  ///< The EP, or the RMR of a bind.
    Cookie cookie;
    uint32_t length;  ///< Of its segments. For a bind, its number.
    Operation operation;
    uint8_t flags;

    [[nodiscard]] bool has(uint8_t any_of) const { return (flags & any_of) != 0; }
};

/// Work is numbered in sequence, and the numbers wrap. Memory is not touched until it is used.
class WorkRing : boost::noncopyable {
public:
    /// `wqe_size` includes the tail.
    WorkRing(uint32_t depth, size_t wqe_size)
        : depth_{depth},
          mask_{std::bit_ceil(depth) - 1},
          stride_{wqe_size},
          bytes_{make_lines<std::byte>((mask_ + size_t{1}) * stride_)} {
        assert(wqe_size >= sizeof(Wqe) && wqe_size % alignof(Wqe) == 0);
    }
    /// Comes before any post. The upper half of an id is the same for all of the ring's work, and the lower half is
    /// its number.
    void start_at(WorkId first) {
        oldest_ = next_ = static_cast<uint32_t>(first);
        upper_id_ = first - next_;
    }

    [[nodiscard]] uint32_t oldest() const { return oldest_.load(std::memory_order_acquire); }
    [[nodiscard]] uint32_t next() const { return next_.load(std::memory_order_acquire); }
    [[nodiscard]] uint32_t size() const { return next() - oldest(); }
    [[nodiscard]] uint32_t depth() const { return depth_; }
    [[nodiscard]] uint32_t room() const { return depth_ - size(); }
    /// Whether work before that number is outstanding.
    [[nodiscard]] bool awaits(uint32_t mark) const { return static_cast<int32_t>(mark - oldest()) > 0; }
    [[nodiscard]] WorkId id_of(uint32_t number) const { return upper_id_ | number; }
    [[nodiscard]] Wqe& at(uint32_t number) const {
        return *reinterpret_cast<Wqe*>(&bytes_[(number & mask_) * stride_]);
    }

    /// The WQE that add() will add.
    [[nodiscard]] Wqe& back() const { return at(next()); }
    /// Adds that before `post(id)` gives the transport the work, since that may complete at once. It is taken out
    /// again unless that succeeds.
    template <class Post>
    Status add(Post post) {
        assert(size() <= mask_);
        const uint32_t number = next_.load(std::memory_order_relaxed);
        next_.store(number + 1, std::memory_order_release);
        bool is_posted = false;
        const AtExit taking_back{[&] {
            if (!is_posted) next_ = number;
        }};
        Status status = post(id_of(number));
        is_posted = status.code() == DAT_SUCCESS;
        return status;
    }

    /// Retires that work and all before it, and gives a copy of its WQE. Returns false if it is not outstanding.
    bool retire(uint32_t number, Wqe& wqe) {
        const uint32_t oldest = oldest_.load(std::memory_order_relaxed);
        if (number - oldest >= next() - oldest) [[unlikely]]
            return false;
        wqe = at(number);
        oldest_.store(number + 1, std::memory_order_release);
        return true;
    }
    /// Forgets all work. It needs both locks.
    void clear() { oldest_ = next(); }

private:
    std::atomic<uint32_t> next_{};
    std::atomic<uint32_t> oldest_{};
    uint32_t depth_;
    uint32_t mask_;
    size_t stride_;
    Lines<std::byte> bytes_;
    WorkId upper_id_{};
};

}  // namespace dapl::transport
