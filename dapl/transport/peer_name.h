// How messages name the other side of a connection. It allocates nothing.
#pragma once

#include <cinttypes>
#include <cstdio>

#include "dapl/transport/connection.h"

namespace dapl::transport {

struct PeerName {
    AddressName address{};
    uint64_t qualifier{};  ///< That of the service point, whichever side has it.
    bool is_client{};
    bool is_ipv6{};
    uint64_t port{};
    pid_t process{};
    HostName host{};

    void learn(const Peer& peer) {
        port = peer.port;
        process = peer.process;
        host = peer.host;
    }

    /// Like "10.1.0.9 qualifier 7001 (port 8001)", or "10.1.0.9 port 56242 (a client of qualifier 7001)".
    [[nodiscard]] std::array<char, 256> text() const {
        std::array<char, 96> end{};
        if (process != 0) {
            std::snprintf(end.data(), end.size(), "process %d%s%s", process, host[0] != '\0' ? " on " : "",
                          host.data());
        } else if (is_client || (port != 0 && port != qualifier)) {
            std::snprintf(end.data(), end.size(), "port %" PRIu64, port);
        }
        std::array<char, 256> text{};
        if (is_client) {
            std::snprintf(text.data(), text.size(), "%s %s (a client of qualifier %" PRIu64 ")", address.data(),
                          end.data(), qualifier);
        } else {
            std::snprintf(text.data(), text.size(),
                          end[0] != '\0' ? "%s qualifier %" PRIu64 " (%s)" : "%s qualifier %" PRIu64 "%s",
                          address.data(), qualifier, end.data());
        }
        return text;
    }
};

}  // namespace dapl::transport
