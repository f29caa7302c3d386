#include "providers/shm/link.h"

namespace dapl::shm {

bool Link::copy(Direction direction, const Iov& local, const Range& remote, uint32_t size) const {
    assert(size <= copy_limit);
    const SharedKeys& peer_keys = process->keys();
    Iov ranges;
    if (!ranges.resolve(peer_keys, remote, size)) return false;
    std::ranges::copy(ranges.entries(), own.access.ranges.begin());

    // The copy is announced before the keys are checked for good. So whoever revokes one of them after that check, or
    // stops the QP, finds the copy, and can cancel it.
    for (const transport::Segment& each : remote.segments) ++peer_keys.copies_with(each.lmr_context);
    const AtExit uncounting{[&] {
        for (const transport::Segment& each : remote.segments) --peer_keys.copies_with(each.lmr_context);
    }};
    const auto accessing = begin_access();
    const auto is_current = [&](const transport::Segment& each) { return peer_keys.is_current(each.lmr_context); };
    return std::ranges::all_of(remote.segments, is_current) && peer.state == is_open &&
           process->copy(direction, local.entries(), std::span{own.access.ranges}.first(ranges.entries().size()), size);
}

}  // namespace dapl::shm
