#include "providers/shm/poll_list.h"

#include "providers/shm/queue_pair.h"

namespace dapl::shm {

void PollList::rest() {
    for (const Member& member : visits_.members()) member.qp->rest();
}

void PollList::detach(transport::Qp& qp) {
    if (!static_cast<Qp&>(qp).attr().is_datagram) visits_.remove(static_cast<RcQp&>(qp).member_of(*this));
}

}  // namespace dapl::shm
