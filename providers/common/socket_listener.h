// Owns a listening socket, and hands on each connection that it accepts. Used under the adapter's lock.
#pragma once

#include <sys/socket.h>

#include <functional>

#include "dapl/support/reactor.h"

namespace dapl {

class SocketListener {
public:
    /// The sockets that it gets are non-blocking.
    SocketListener(Reactor& reactor, std::function<void(Descriptor)> on_connection);

    /// Gives DAT_CONN_QUAL_IN_USE, without a message, where the address is taken.
    Status open(int type, const sockaddr& address, socklen_t size);
    /// Accepts nothing for a moment.
    void pause();

private:
    void on_readable();
    void resume();

    std::function<void(Descriptor)> on_connection_;
    Descriptor socket_;
    Watch watch_;
    Timer pause_;
    bool has_complained_{};
};

}  // namespace dapl
