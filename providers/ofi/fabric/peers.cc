#include "providers/ofi/fabric/peers.h"

namespace dapl::ofi {

Status Peers::find(fid_av* av, const FabricAddress& address, std::shared_ptr<Peer>& peer) {
    auto bytes = address.bytes;
    bytes.back() = '\0';  // Some providers read it as a string.
    if (const auto known = peers_.find(bytes); known != peers_.end()) {
        Peer& earlier = *known->second;
        if (earlier.owner == address.owner) {
            earlier.found_at = Clock::now();
            peer = known->second;
            return Status::ok();
        }
        if (earlier.sends > 0 || !remove(av, earlier))
            return fail(out_of(DAT_RESOURCE_DEVICE), "libfabric still holds its address for a process that has ended");
        peers_.erase(known);
    }

    constexpr size_t most_unused = 1024;
    if (peers_.size() > most_unused) make_room(av, most_unused);
    peer = std::make_shared<Peer>(Peer{.owner = address.owner, .found_at = Clock::now()});
    const auto entry = peers_.emplace(bytes, peer).first;
    const auto insert = [&] { return fi_av_insert(av, bytes.data(), 1, &peer->address, 0, nullptr); };
    int result = insert();
    if (result != 1) {
        make_room(av, 0);
        result = insert();
    }
    if (result == 1) return Status::ok();
    peers_.erase(entry);
    return fail(
        out_of(DAT_RESOURCE_DEVICE),
        "fi_av_insert failed on libfabric: %s (is the peer on this fabric, and is FI_UNIVERSE_SIZE large enough?)",
        library().strerror(result < 0 ? -result : FI_EADDRNOTAVAIL));
}

bool Peers::remove(fid_av* av, Peer& peer) {
    if (fi_av_remove(av, &peer.address, 1, 0) != 0) return false;
    peer.address = FI_ADDR_NOTAVAIL;
    return true;
}

void Peers::make_room(fid_av* av, size_t kept) {
    size_t unused = 0;
    auto oldest = peers_.end();
    for (auto each = peers_.begin(); each != peers_.end(); ++each) {
        if (each->second.use_count() > 1) continue;
        if (unused++ == 0 || each->second->found_at < oldest->second->found_at) oldest = each;
    }
    if (unused > kept && remove(av, *oldest->second)) peers_.erase(oldest);
}

}  // namespace dapl::ofi
