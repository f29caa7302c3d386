// Judges whether the hosts of an adapter's peers are alive, by whether their kernels are heard from. So a process that
// is stopped breaks no connection. The adapter's lock guards it.
//
// TCP's keepalives have each kernel speak when a connection is quiet. The verdict is ours, since TCP has none that
// fits: its keepalives pause while data waits, and TCP_USER_TIMEOUT also fires on the closed window of a stopped peer.
#pragma once

#include <map>

#include "dapl/support/reactor.h"
#include "dapl/transport/memory.h"

namespace dapl::ofi {

class PeerHosts {
public:
    using Milliseconds = std::chrono::milliseconds;

    /// One connection's socket. Its owner unlinks it before that is closed.
    struct Socket : ListHook<> {
        explicit Socket(Callback on_silence) : on_silence{on_silence} {}

        Callback on_silence;
        int descriptor = -1;
        uint32_t segments_in{};  ///< At the last look.
        Clock::time_point looked_at;
    };

    /// A timeout of 0 is for ever.
    PeerHosts(Reactor& reactor, Milliseconds timeout);

    [[nodiscard]] Milliseconds timeout() const { return timeout_; }
    /// Has our kernel speak on a socket often enough for both sides' timeouts.
    [[nodiscard]] Status keep_alive(int socket, Milliseconds peer_timeout) const;
    /// For a socket that has just been connected.
    void add(Socket& socket, int descriptor, const transport::Route& host);

private:
    struct Host {
        List<Socket> sockets;
        Clock::time_point heard_at;
    };

    void look();
    static Clock::time_point last_heard(Socket& socket, Clock::time_point now);

    Milliseconds timeout_;
    std::map<transport::Route, Host> hosts_;
    Timer timer_;
};

}  // namespace dapl::ofi
