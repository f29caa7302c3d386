// A listener for a transport whose peers meet on a socket. Used under the adapter's lock.
#pragma once

#include "providers/common/pending_requests.h"
#include "providers/common/socket_listener.h"

namespace dapl::transport {

class SocketService final : public Listener {
public:
    /// `adopt(socket, pending)` makes a connection, or null.
    using Adopt = std::function<std::unique_ptr<Connection>(Descriptor, PendingRequests&)>;

    SocketService(Reactor& reactor, ListenerObserver& observer, Adopt adopt)
        : adopt_{std::move(adopt)},
          socket_{reactor, [this](Descriptor socket) { on_connection(std::move(socket)); }},
          pending_{observer} {}

    Status open(int type, const sockaddr& address, socklen_t size) { return socket_.open(type, address, size); }

private:
    void on_connection(Descriptor socket) {
        if (auto connection = adopt_(std::move(socket), pending_)) pending_.add(std::move(connection));
        // Further clients wait in the kernel's backlog, where they cost this process nothing.
        if (pending_.is_full()) socket_.pause();
    }

    Adopt adopt_;
    SocketListener socket_;
    PendingRequests pending_;
};

}  // namespace dapl::transport
