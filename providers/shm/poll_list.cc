#include "providers/shm/poll_list.h"

#include "providers/shm/queue_pair.h"

namespace dapl::shm {

void PollList::join(Member& member) {
    if (std::exchange(member.is_listed, true)) return;
    const std::scoped_lock lock{newcomers_lock_};
    newcomers_.push_back(member);
    has_newcomers_ = true;
}

void PollList::admit_newcomers() {
    const std::scoped_lock lock{newcomers_lock_};
    members_.splice(members_.end(), newcomers_);
    has_newcomers_ = false;
}

void PollList::rest() {
    if (has_newcomers_) admit_newcomers();
    for (const Member& member : members_) member.qp->rest();
}

void PollList::detach(transport::Qp& qp) {
    if (static_cast<Qp&>(qp).attr().is_datagram) return;
    const std::scoped_lock lock{newcomers_lock_};
    static_cast<RcQp&>(qp).member_of(*this).unlink();
}

void PolledQps::add(Member& member) {
    const std::scoped_lock lock{lock_};
    member.poller = thread_identity();
    members_.push_back(member);
}

void PolledQps::remove(Member& member) {
    const std::scoped_lock lock{lock_};
    member.unlink();
}

void PolledQps::end_polling_by_this_thread() {
    const std::scoped_lock lock{lock_};
    List<Member> own;
    members_.remove_and_dispose_if([](const Member& each) { return each.poller == thread_identity(); },
                                   [&](Member* each) { own.push_back(*each); });
    while (!own.empty()) {
        RcQp& qp = *own.front().qp;
        own.pop_front();
        const auto unlocked = let_go_of(lock_);
        qp.end_polling();
    }
}

}  // namespace dapl::shm
