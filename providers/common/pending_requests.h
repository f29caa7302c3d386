// Owns a listener's new connections until each one's request has come, so that a silent client holds up
// nobody. Used under the adapter's lock.
#pragma once

#include <chrono>
#include <map>

#include "dapl/transport/device.h"
#include "dapl/transport/peer_name.h"

namespace dapl::transport {

class PendingRequests {
public:
    /// How long a client may take over its request.
    static constexpr std::chrono::seconds timeout{60};

    explicit PendingRequests(ListenerObserver& observer) : observer_{observer} {}

    [[nodiscard]] bool is_full() const { return silent_.size() >= max_silent; }
    /// The connection later calls deliver() or drop(), either of which may destroy it.
    void add(std::unique_ptr<Connection> connection) {
        const Connection* key = connection.get();
        silent_.emplace(key, std::move(connection));
    }
    void deliver(Connection& connection) { observer_.on_request(take(connection)); }
    void drop(Connection& connection) { take(connection); }
    /// Logs why a client has been refused before the consumer could hear of it.
    void report(const Peer& peer, const Host& host, const Explanation& explanation) const {
        PeerName client{.address = peer.address.name(), .qualifier = observer_.qualifier(), .is_client = true};
        client.learn(peer);
        log(Level::error, "cannot accept the connection from %s on %s: %s", client.text().data(), host.name(),
            explanation.text());
    }

private:
    static constexpr size_t max_silent = 4096;

    std::unique_ptr<Connection> take(Connection& connection) {
        return std::move(silent_.extract(&connection).mapped());
    }

    ListenerObserver& observer_;
    std::map<const Connection*, std::unique_ptr<Connection>> silent_;
};

}  // namespace dapl::transport
