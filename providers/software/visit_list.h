// The QPs that the polls of one CQ are to visit. A QP joins it under its own lock, without waiting for a poll. The
// poller's lock guards the rest.
#pragma once

#include <mutex>
#include <utility>

#include "dapl/support/list.h"
#include "dapl/support/lock.h"

namespace dapl::software {

/// `Member` derives from ListHook<>, and has a flag `is_listed`, which its QP's lock guards.
template <class Member>
class VisitList {
public:
    void join(Member& member) {
        if (std::exchange(member.is_listed, true)) return;
        const std::scoped_lock lock{newcomers_lock_};
        newcomers_.push_back(member);
        has_newcomers_.store(true, std::memory_order_relaxed);
    }

    List<Member>& members() {
        if (has_newcomers_.load(std::memory_order_relaxed)) admit_newcomers();
        return members_;
    }
    /// For one of members(), under its QP's lock too.
    static void leave(Member& member) {
        member.ListHook<>::unlink();
        member.is_listed = false;
    }
    /// For one that is about to be destroyed.
    void remove(Member& member) {
        const std::scoped_lock lock{newcomers_lock_};
        member.ListHook<>::unlink();
    }

private:
    [[gnu::noinline]] void admit_newcomers() {
        const std::scoped_lock lock{newcomers_lock_};
        members_.splice(members_.end(), newcomers_);
        has_newcomers_.store(false, std::memory_order_relaxed);
    }

    List<Member> members_;
    std::atomic<bool> has_newcomers_{};
    Lock newcomers_lock_;
    List<Member> newcomers_;
};

}  // namespace dapl::software
