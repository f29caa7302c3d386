// A listener for a transport whose peers meet on a socket. It owns each new connection until its
// request has come, so that a silent client holds up nobody. Used under the adapter's lock.
#pragma once

#include <map>

#include "dapl/support/socket_listener.h"
#include "dapl/transport/connection.h"

namespace dapl::transport {

class SocketService final : public Listener {
public:
    /// How long a client may take over its request, and how many may be doing so.
    static constexpr std::chrono::seconds patience{60};
    static constexpr size_t most_silent = 4096;

    /// `adopt(socket, service)` makes a connection, or null. That later calls deliver() or drop().
    using Adopt = std::function<std::unique_ptr<Connection>(Descriptor, SocketService&)>;

    SocketService(Reactor& reactor, ListenerObserver& observer, Adopt adopt)
        : observer_{observer}, adopt_{std::move(adopt)}, socket_{reactor, [this](Descriptor socket) {
                                                                     on_connection(std::move(socket));
                                                                 }} {}

    Status open(int type, const sockaddr& address, socklen_t size) { return socket_.open(type, address, size); }

    // Either may destroy the connection.
    void deliver(Connection& connection) { observer_.on_request(take(connection)); }
    void drop(Connection& connection) { take(connection); }

private:
    void on_connection(Descriptor socket) {
        if (silent_.size() >= most_silent) return;
        if (auto connection = adopt_(std::move(socket), *this)) {
            const Connection* key = connection.get();
            silent_.emplace(key, std::move(connection));
        }
    }

    std::unique_ptr<Connection> take(Connection& connection) {
        return std::move(silent_.extract(&connection).mapped());
    }

    ListenerObserver& observer_;
    Adopt adopt_;
    SocketListener socket_;
    std::map<const Connection*, std::unique_ptr<Connection>> silent_;
};

}  // namespace dapl::transport
