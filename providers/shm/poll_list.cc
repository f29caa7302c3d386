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
    if (!has_newcomers_.load(std::memory_order_relaxed)) return;
    const std::scoped_lock lock{newcomers_lock_};
    members_.splice(members_.end(), newcomers_);
    has_newcomers_ = false;
}

[[gnu::flatten]] void PollList::poll(Poll how) {
    admit_newcomers();
    for (auto next = members_.begin(); next != members_.end();) {
        Member& member = *next++;
        member.qp->poll(member, how);
    }
}

void PollList::rest() {
    admit_newcomers();
    for (const Member& member : members_) member.qp->rest();
}

void PollList::detach(transport::Qp& qp) {
    if (static_cast<Qp&>(qp).attr().is_datagram) return;
    const std::scoped_lock lock{newcomers_lock_};
    static_cast<RcQp&>(qp).member_of(*this).unlink();
}

}  // namespace dapl::shm
