// What the two halves of a channel know of their connection. It owns nothing.
#pragma once

#include <sys/socket.h>

#include "dapl/transport/device.h"
#include "providers/shm/peer_process.h"

namespace dapl::shm {

struct Link {
    transport::Host& host;
    KeyTable& keys;
    PeerProcess& process;
    Side& own;
    Side& peer;
    int socket;
    void* owner;  ///< Of the queue pair.
    Scope scope;
    Scope peer_scope;

    /// Follows a store of something that the peer should see. A peer that stops polling looks once more a
    /// little later, so no fence is needed to find that it polls.
    void alert_peer() const {
        if (peer.is_polling.load(std::memory_order_relaxed) == 0) [[unlikely]]
            ring_if_wanted();
    }
    [[gnu::noinline]] void ring_if_wanted() const {
        if (peer.wants_wakeup.exchange(0) == 0) return;
        const char bell = 0;
        // Any other failure means that it has bells enough, or has gone.
        if (syscall(SYS_sendto, socket, &bell, 1, MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0) < 0 &&
            (errno == ENOMEM || errno == ENOBUFS)) {
            log(Level::error, "breaking an shm connection: there is no memory to wake its peer with");
            host.fault(transport::Fault::qp_error, owner);
        }
    }

    /// Ends the connection for a fault of the peer's. `refusal` is what its request completes with.
    void break_off(DAT_DTO_COMPLETION_STATUS refusal) const {
        own.refusal = refusal;
        own.state = is_broken;
    }

    void break_on_garbage() const {
        log(Level::warn, "breaking an shm connection: its ring holds nonsense");
        break_off(DAT_DTO_ERR_TRANSPORT);
        host.fault(transport::Fault::qp_error, owner);
    }
};

}  // namespace dapl::shm
