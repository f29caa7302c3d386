// Keeps the address vector: one entry for each adapter that we have had connections with, since fi_av(3) forbids two.
// The endpoint's lock guards it.
//
// An entry stays after its last connection, until its room is needed. A provider may number its messages for each
// peer, and a peer that still runs would not know that we had begun again.
#pragma once

#include <map>

#include "dapl/support/reactor.h"
#include "providers/ofi/fabric/library.h"
#include "providers/ofi/hello.h"

namespace dapl::ofi {

/// Streams and sends share it.
struct Peer {
    fi_addr_t address = FI_ADDR_NOTAVAIL;  ///< It is that again once another adapter has taken its place.
    uint64_t owner{};
    uint32_t sends{};  ///< That hold a buffer.
    Clock::time_point found_at{};
};

class Peers {
public:
    Status find(fid_av* av, const FabricAddress& address, std::shared_ptr<Peer>& peer);

private:
    static bool remove(fid_av* av, Peer& peer);
    /// Removes the oldest entry that is unused, if more than `kept` are.
    void make_room(fid_av* av, size_t kept);

    std::map<decltype(FabricAddress::bytes), std::shared_ptr<Peer>> peers_;
};

}  // namespace dapl::ofi
