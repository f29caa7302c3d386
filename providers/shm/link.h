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

    /// Follows a sequentially consistent store of something that the peer should see.
    void alert_peer() const {
        if (peer.wants_bell == 0 || peer.wants_bell.exchange(0) == 0) return;
        const char bell = 0;
        syscall(SYS_sendto, socket, &bell, 1, MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0);
    }

    /// Ends the connection for a fault of the peer's. `refusal` is what its request completes with.
    void break_off(DAT_DTO_COMPLETION_STATUS refusal) const {
        own.refusal = refusal;
        own.state = is_broken;
    }

    void break_on_garbage() const {
        log(Level::warn, "breaking an shm connection: its ring holds nonsense");
        break_off(DAT_DTO_ERR_TRANSPORT);
        host.fault(transport::Fault::queue_pair_broken, owner);
    }
};

}  // namespace dapl::shm
