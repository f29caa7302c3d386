// Owns the posted receives of one queue pair, or of several that share them.
// Used under the adapter's lock.
#pragma once

#include "dapl/transport/device.h"
#include "providers/software/keys.h"
#include "providers/software/work_ring.h"

namespace dapl::software {

/// A receive that a message has taken.
struct Receive {
    transport::WorkId id;
    uint64_t capacity;
    uint32_t count;
    std::array<transport::Segment, max_segments> storage;

    [[nodiscard]] transport::Segments segments() const { return {storage.data(), count}; }
};

/// A message that is waiting for a receive.
struct Stall : ListHook<> {
    explicit Stall(Callback resume) : resume{resume} {}
    Callback resume;
};

class ReceiveQueue final : public transport::Srq {
public:
    ReceiveQueue(transport::Host& host, void* owner, uint32_t pd, transport::QueueCap shape)
        : host_{host}, owner_{owner}, pd_{pd}, shape_{shape} {}

    /// What the keys of its receives are checked in. A shared queue's zone need not be its queue pairs'.
    [[nodiscard]] Scope scope() const { return {.pd = pd_}; }

    /// Returns false where there is none.
    bool take(Receive& receive) {
        if (ring_.size() == 0) return false;
        receive.id = ring_.at(0);
        receive.capacity = receive.count = 0;
        for (const transport::Segment& segment : ring_.segments(0)) {
            receive.storage[receive.count++] = segment;
            receive.capacity += segment.segment_length;
        }
        pop();
        return true;
    }

    /// The segment of the next receive, if there is one and it has exactly one. Otherwise null.
    [[nodiscard]] const transport::Segment* next_single() const {
        return ring_.size() > 0 && ring_.segments(0).size() == 1 ? ring_.segments(0).data() : nullptr;
    }
    transport::WorkId pop() {
        const transport::WorkId id = ring_.at(0);
        ring_.pop();
        if (ring_.size() < limit_) [[unlikely]] {
            limit_ = 0;
            host_.fault(transport::Fault::srq_limit, owner_);
        }
        return id;
    }

    /// Resumes `stall` once, when there is a receive for it.
    void wait(Stall& stall) {
        if (!stall.is_linked()) stalls_.push_back(stall);
    }

    Status post(transport::WorkId id, transport::Segments segments) override {
        if (ring_.capacity() == 0) [[unlikely]]
            provide(shape_.depth);
        ring_.push(segments) = id;
        if (!stalls_.empty()) [[unlikely]]
            resume_stalls();
        return Status::ok();
    }

    Status resize(uint32_t depth) override {
        if (depth > ring_.capacity()) provide(depth);
        return Status::ok();
    }

    Status set_limit(uint32_t limit) override {
        limit_ = limit;
        return Status::ok();
    }

private:
    [[gnu::noinline]] void provide(uint32_t depth) {
        WorkRing<transport::WorkId> larger{{depth, shape_.segments}};
        for (uint32_t place = 0; place < ring_.size(); ++place) larger.push(ring_.segments(place)) = ring_.at(place);
        ring_ = std::move(larger);
    }

    [[gnu::noinline]] void resume_stalls() {
        while (!stalls_.empty() && ring_.size() > 0) {
            Stall& first = stalls_.front();
            first.unlink();
            first.resume();
        }
    }

    transport::Host& host_;
    void* owner_;
    uint32_t pd_;
    transport::QueueCap shape_;
    WorkRing<transport::WorkId> ring_;  ///< It has no memory until it is first needed.
    List<Stall> stalls_;
    uint32_t limit_{};
};

}  // namespace dapl::software
