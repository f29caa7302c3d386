// Owns a passive endpoint, and an event queue for it alone. Used under the adapter's lock.
#pragma once

#include <poll.h>

#include "providers/common/pending_requests.h"
#include "providers/ofi/engine.h"

namespace dapl::ofi {

class Listener final : public transport::Listener {
public:
    Listener(Engine& engine, transport::ListenerObserver& observer);
    Status open(const Address& address);

private:
    Status listen(const Address& address);
    std::span<pollfd> waited_on();
    void on_readable();
    bool read_request();
    bool end_stragglers();

    Engine& engine_;
    /// The old tcp provider can list the clients whose requests it is waiting for, and keeps them past the listener's
    /// end. So they are watched over from here.
    bool lists_clients_;
    Owned<fid_eq> events_;
    Owned<fid_pep> endpoint_;
    int descriptor_ = -1;
    std::array<pollfd, 64> descriptors_{};
    size_t own_descriptors_{};  ///< The first in that list are bells and the listening socket, and the rest clients.
    uint64_t changes_{};        ///< How often that list has changed.
    bool is_paused_{};
    transport::PendingRequests pending_;
    Watch watch_;
    Timer pause_;
};

}  // namespace dapl::ofi
