// The TCP connection between a rank and the coordinator, which carries one JSON object on each line. It does not use
// the adapter under test, so it can tell of that one's failures.
#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>

#include "dat/datctl/files.h"
#include "dat/datctl/location.h"
#include "dat/datctl/output.h"

namespace datctl::cluster {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::time_point after(double seconds) {
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(Seconds{seconds});
}

class Line {
public:
    explicit Line(int socket);

    [[nodiscard]] int descriptor() const { return socket_.number; }
    /// A line has ended once its peer has gone or takes nothing more, or has sent something that is no JSON object.
    [[nodiscard]] bool has_ended() const { return has_ended_; }
    void send(const Json& message);
    /// Nothing if none has come by the deadline.
    std::optional<Json> receive(Clock::time_point deadline = {});

private:
    OwnedDescriptor socket_;
    std::string input_;
    bool has_ended_{};
};

/// Where the ranks meet.
class Rendezvous {
public:
    /// HOST, HOST:PORT or [IPV6]:PORT.
    explicit Rendezvous(const std::string& text);

    [[nodiscard]] const std::string& text() const { return text_; }
    /// Null unless the address is this host's, and no other rank has been quicker.
    [[nodiscard]] std::unique_ptr<OwnedDescriptor> listen() const;
    /// Tries again and again, for that many seconds.
    [[nodiscard]] std::unique_ptr<Line> dial(double seconds) const;

private:
    std::string text_;
    sockaddr_in6 address_{};
    bool listens_everywhere_{};
};

}  // namespace datctl::cluster
