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
    void guard() const;
    std::span<pollfd> waited_on();
    void on_readable();
    bool read_request();
    bool end_stragglers();

    Engine& engine_;
    /// The tcp provider before 1.18 reads a request with a blocking call, and keeps a client that has sent
    /// none for ever, even past the listener's end. So its sockets are watched over from here.
    bool needs_guard_;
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
