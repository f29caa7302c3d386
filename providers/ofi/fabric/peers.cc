#include "providers/ofi/fabric/peers.h"

namespace dapl::ofi {

Status Peers::find(fid_av* av, const FabricAddress& address, std::shared_ptr<Peer>& peer) {
    auto bytes = address.bytes;
    bytes.back() = '\0';  // Some providers read it as a string.
    if (const auto known = peers_.find(bytes); known != peers_.end()) {
        Peer& earlier = *known->second;
        if (earlier.owner == address.owner) {
            earlier.unused_seconds = 0;
            peer = known->second;
            return Status::ok();
        }
        if (earlier.sends > 0 || !remove(av, earlier))
            return fail(out_of(DAT_RESOURCE_DEVICE), "libfabric still holds its address for a process that has ended");
        peers_.erase(known);
    }

    peer = std::make_shared<Peer>(Peer{.owner = address.owner});
    const auto entry = peers_.emplace(bytes, peer).first;
    const auto insert = [&] { return fi_av_insert(av, bytes.data(), 1, &peer->address, 0, nullptr); };
    int result = insert();
    if (result != 1) {
        remove_unused(av, 0);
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

void Peers::remove_unused(fid_av* av, uint32_t seconds) {
    std::erase_if(peers_, [&](const auto& each) {
        const std::shared_ptr<Peer>& peer = each.second;
        return peer.use_count() == 1 && peer->unused_seconds >= seconds && remove(av, *peer);
    });
}

void Peers::tick(fid_av* av) {
    constexpr uint32_t seconds_kept = 30;
    for (const auto& [bytes, peer] : peers_) {
        if (peer.use_count() == 1) ++peer->unused_seconds;
    }
    remove_unused(av, seconds_kept);
}

}  // namespace dapl::ofi
