// Writes the one line that says why a connection has failed, or that it has been pending for long. It has a short lock
// of its own, so any thread may call it: a failed completion is reported before the consumer sees it.
#pragma once

#include "dapl/support/report.h"
#include "dapl/transport/device.h"
#include "dapl/transport/peer_name.h"
#include "dat/common/for_datctl.h"

namespace dapl {

/// A second has passed.
struct Tick {
    Clock::time_point now;
    std::chrono::seconds warn_after;  ///< For a connection that is pending. 0 is for ever.
};

class ConnectionLog {
public:
    /// `requested` is a request that the consumer has yet to answer.
    enum class Phase : uint8_t { none, requested, pending, established };

    explicit ConnectionLog(const transport::Host& host) : host_{host} {}

    void begin(Phase phase, const transport::PeerName& peer = {});
    /// The line for the first failure then goes to `line`, and no warning or error to the log.
    void divert_to(dat::Sentences* line);
    void learn(const transport::Peer& peer);
    void establish(const transport::Peer& peer);

    /// Only the first failure of a connection is an error. `what` may say what has failed, like "send failed".
    [[gnu::cold]] void fail(const char* why, const char* what = nullptr);
    /// The same, in the transport's words if it has any. A consumer's own reject or disconnect is no failure.
    void end(transport::Ending ending, transport::Connection& connection);
    /// Warns once. It is called only while the connection is pending.
    void tick(const Tick& tick, const char* hold_up);
    /// Adds the peer and the failure to a record. `hold_up` is empty unless the connection is pending.
    void report(Report& report, const char* hold_up) const;

private:
    [[nodiscard]] const char* cause_of(transport::Ending ending) const;
    [[nodiscard]] const char* advice() const;

    const transport::Host& host_;
    mutable std::mutex lock_;
    Phase phase_{};
    bool has_warned_{};
    Clock::time_point since_ = Clock::now();  ///< When the phase began, or the connection failed.
    transport::PeerName peer_;
    Explanation failure_;
    dat::Sentences* diverted_to_{};
};

}  // namespace dapl
