// What a software QP needs around it, with no adapter, no service thread and no peer.
#pragma once

#include "providers/software/queue_pair.h"

namespace dapl::software {

struct QuietHost final : transport::Host {
    [[nodiscard]] const char* name() const override { return "rig"; }
    Reactor& reactor() override { return own_reactor; }
    void fault(transport::Fault /*fault*/, void* /*owner*/) override { ++faults; }
    void count(DAT_IA_COUNTERS /*counter*/) override {}

    AdapterLock lock;
    Reactor own_reactor{lock};
    int faults{};
};

/// Plays the core for one work queue, and has a CQ for it alone.
struct CoreQueue {
    static constexpr uint32_t depth = 40;

    void open(size_t wqe_size) { ring.emplace(depth, wqe_size).start_at(UINT32_MAX - 2); }
    template <class Post>
    void add(transport::Operation operation, uint32_t length, uint8_t flags, Post post) {
        ring->back() = {nullptr, ++posted, length, operation, flags};
        if (!ring->add(post)) std::abort();
    }
    /// The cookies, which count from 1, and the statuses of all that the CQ has.
    std::vector<std::pair<uint64_t, DAT_DTO_COMPLETION_STATUS>> poll() {
        std::vector<std::pair<uint64_t, DAT_DTO_COMPLETION_STATUS>> results;
        transport::Wqe wqe{};
        for (transport::Completion each{}; cq.poll({&each, 1}) == 1; results.emplace_back(wqe.cookie, each.status)) {
            if (!ring->retire(static_cast<uint32_t>(each.id), wqe)) std::abort();
        }
        return results;
    }
    void on_notify() { ++notifications; }

    Cq cq{call<&CoreQueue::on_notify>(this)};
    std::optional<transport::WorkRing> ring;
    uint64_t posted{};
    int notifications{};
};

}  // namespace dapl::software
