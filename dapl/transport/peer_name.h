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

    void learn(const Peer& peer) {
        port = peer.port;
        process = peer.process;
    }

    /// Like "10.1.0.9 qualifier 7001 (port 8001)", or "10.1.0.9 port 56242 (a client of qualifier 7001)".
    [[nodiscard]] std::array<char, 160> text() const {
        std::array<char, 32> end{};
        if (process != 0) {
            std::snprintf(end.data(), end.size(), "process %d", process);
        } else if (is_client || (port != 0 && port != qualifier)) {
            std::snprintf(end.data(), end.size(), "port %" PRIu64, port);
        }
        std::array<char, 160> text{};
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
