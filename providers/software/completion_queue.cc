#include "providers/software/completion_queue.h"

#include "providers/software/queue_pair.h"

namespace dapl::software {

Status Cq::arm(bool /*solicited_only*/) {
    const std::scoped_lock lock{lock_};
    is_armed_ = true;
    empty_link_polls_ = 0;
    return Status::ok();
}

void Cq::announce(Member& member) noexcept {
    member.has_news = false;
    std::unique_lock lock{lock_};
    if (!member.ListHook<Completed>::is_linked()) completed_.push_back(member);
    has_completed_.store(true, std::memory_order_relaxed);
    if (!std::exchange(member.notifies, false) || !is_armed_) return;
    is_armed_ = false;
    lock.unlock();
    on_notify_();
}

void Cq::add_shared_receive(Member& member, SharedReceive& receive) {
    {
        const std::scoped_lock lock{lock_};
        member.shared_receives.push_back(receive);
    }
    member.notifies = true;
    announce(member);
}

void Cq::take_up_oldest() {
    const std::scoped_lock lock{lock_};
    Member& member = completed_.front();
    completed_.pop_front();
    has_completed_.store(!completed_.empty(), std::memory_order_relaxed);
    shared_receives_.splice(shared_receives_.end(), member.shared_receives);
    take_up(member);
}

void Cq::ask_for_visits(Member& member) {
    if (std::exchange(member.is_visited, true)) return;
    const std::scoped_lock lock{lock_};
    newcomers_.push_back(member);
    has_newcomers_.store(true, std::memory_order_relaxed);
}

void Cq::admit_newcomers() {
    const std::scoped_lock lock{lock_};
    visited_.splice(visited_.end(), newcomers_);
    has_newcomers_.store(false, std::memory_order_relaxed);
}

void Cq::detach(transport::Qp& qp) {
    Member& member = static_cast<Qp&>(qp).member_of(this);
    if (reporting_ == &member) {
        reporting_ = nullptr;
        shared_receives_.clear();
    }
    const std::scoped_lock lock{lock_};
    member.ListHook<>::unlink();
    member.ListHook<Completed>::unlink();
    has_completed_ = !completed_.empty();
}

}  // namespace dapl::software
