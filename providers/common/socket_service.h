// A listener for a transport whose peers meet on a socket. It owns that socket, and the connections whose requests
// have yet to come. The adapter's lock guards it.
#pragma once

#include <functional>

#include "dapl/support/reactor.h"
#include "providers/common/pending_requests.h"

namespace dapl::transport {

class SocketService final : public Listener {
public:
    /// `adopt(socket, pending, connection)` makes the connection for a non-blocking socket.
    using Adopt = std::function<Status(Descriptor, PendingRequests&, std::unique_ptr<Connection>&)>;

    SocketService(Reactor& reactor, ListenerObserver& observer, Adopt adopt);
    /// It stops listening at once, even if a child that has just been forked has yet to let go of the socket.
    ~SocketService() override { shutdown(socket_.get(), SHUT_RDWR); }
    /// Gives DAT_CONN_QUAL_IN_USE, without a message, where the address is taken.
    Status open(int type, const sockaddr& address, socklen_t size);

private:
    void on_readable();
    void resume();

    Adopt adopt_;
    Descriptor socket_;
    Watch watch_;
    Timer pause_;
    bool has_logged_failure_{};
    PendingRequests pending_;
};

}  // namespace dapl::transport
