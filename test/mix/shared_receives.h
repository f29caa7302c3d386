// One side's SRQ for a round, and its buffers. Its own lock guards it.
#pragma once

#include <mutex>

#include "test/mix/memory.h"
#include "test/mix/tag.h"
#include "test/support/process.h"

namespace test::mix {

class SharedReceives {
public:
    SharedReceives(const Node& node, const Plan& plan, size_t side)
        : plan_{plan.sides.at(side)}, memory_{node, plan_.srq_arena, side}, is_done_(plan_.srq_arena.buffers.size()) {
        if (!plan.abilities.has_srq) return;
        DAT_SRQ_ATTR attributes{static_cast<DAT_COUNT>(plan_.srq_depth), Plan::max_srq_segments, DAT_SRQ_LW_DEFAULT};
        must(dat_srq_create(node.ia, node.pz, &attributes, &srq_));
    }

    [[nodiscard]] DAT_SRQ_HANDLE handle() const { return srq_; }
    /// For the checks at the end.
    [[nodiscard]] const Memory& memory() const { return memory_; }

    /// Returns whether there was one to post.
    bool post() {
        const std::scoped_lock lock{lock_};
        if (posted_ == is_done_.size() || posted_ - completed_ == plan_.srq_depth) return false;
        auto segments = memory_.segments(posted_);
        const Tag tag{Tag::Kind::shared_receive, 0, posted_++};
        must(dat_srq_post_recv(srq_, static_cast<DAT_COUNT>(segments.size()), segments.data(), tag.as_cookie()));
        return true;
    }

    void on_completion(uint32_t index) {
        const std::scoped_lock lock{lock_};
        require(index < posted_ && !is_done_[index], "a receive of the SRQ completes once");
        is_done_[index] = true;
        ++completed_;
        memory_.take_back(index);
    }

    /// Its EPs have gone.
    void finish() {
        if (srq_ != nullptr) must(dat_srq_free(srq_));
        memory_.free_lmr();
        for (size_t index = 0; index < is_done_.size(); ++index) {
            if (!is_done_[index]) memory_.expect(index, {}, "a receive of the SRQ that never completed");
        }
        memory_.expect_blank();
    }

private:
    const SidePlan& plan_;
    std::mutex lock_;
    DAT_SRQ_HANDLE srq_{};
    Memory memory_;
    std::vector<bool> is_done_;
    uint32_t posted_{};
    uint32_t completed_{};
};

}  // namespace test::mix
