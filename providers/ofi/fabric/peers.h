// Keeps the address vector: one entry for each adapter that we have connections with, since fi_av(3) forbids two. The
// endpoint's lock guards it.
#pragma once

#include <map>

#include "providers/ofi/fabric/library.h"
#include "providers/ofi/hello.h"

namespace dapl::ofi {

/// Streams and sends share it.
struct Peer {
    fi_addr_t address = FI_ADDR_NOTAVAIL;  ///< It is that again once another adapter has taken its place.
    uint64_t owner{};
    uint32_t sends{};  ///< That hold a buffer.
    uint32_t unused_seconds{};
};

class Peers {
public:
    Status find(fid_av* av, const FabricAddress& address, std::shared_ptr<Peer>& peer);
    /// Called each second. An entry stays for a while after its last use, as its last packets may be on their way.
    void tick(fid_av* av);

private:
    static bool remove(fid_av* av, Peer& peer);
    void remove_unused(fid_av* av, uint32_t seconds);

    std::map<decltype(FabricAddress::bytes), std::shared_ptr<Peer>> peers_;
};

}  // namespace dapl::ofi
