#include "dapl/adapter/connection_log.h"

namespace dapl {

using transport::Ending;

void ConnectionLog::begin(Phase phase, const transport::PeerName& peer) {
    const std::scoped_lock held{lock_};
    phase_ = phase;
    has_warned_ = false;
    since_ = Clock::now();
    peer_ = peer;
    failure_.clear();
}

void ConnectionLog::divert_to(dat::Sentences* line) {
    const std::scoped_lock held{lock_};
    diverted_to_ = line;
}

void ConnectionLog::learn(const transport::Peer& peer) {
    const std::scoped_lock held{lock_};
    peer_.learn(peer);
}

void ConnectionLog::establish(const transport::Peer& peer) {
    const std::scoped_lock held{lock_};
    peer_.learn(peer);
    phase_ = Phase::established;
    since_ = Clock::now();
}

/// MVAPICH2, for one, hands on a struct sockaddr.
const char* ConnectionLog::advice() const {
    if (!peer_.is_ipv6 || peer_.is_client || phase_ != Phase::pending) return "";
    return ". Many programs pass on only 16 bytes of an address, which cuts an IPv6 address short: if that is not the "
           "peer's address, give the adapter an IPv4 one";
}

void ConnectionLog::fail(const char* why, const char* what) {
    const std::scoped_lock held{lock_};
    if (phase_ == Phase::none)
        return log(Level::error, "%s on %s: %s", what != nullptr ? what : "an EP failed", host_.name(), why);

    const bool is_first = !failure_;
    if (is_first) since_ = Clock::now();
    Explanation cause;
    cause.set("%s%s%s", what != nullptr ? what : "", what != nullptr ? ": " : "", why);
    failure_.set("%s", cause.text());
    const char* pending = peer_.is_client ? "cannot accept the connection from" : "cannot connect to";
    dat::Sentences line{};
    std::snprintf(line.data(), line.size(), "%s %s on %.128s: %s%s",
                  phase_ == Phase::established ? "lost the connection with" : pending, peer_.text().data(),
                  host_.name(), cause.text(), advice());
    if (is_first && diverted_to_ != nullptr) *diverted_to_ = line;
    log(is_first && diverted_to_ == nullptr ? Level::error : Level::info, "%s", line.data());
}

/// Null where there is nothing to report.
const char* ConnectionLog::cause_of(Ending ending) const {
    const std::scoped_lock held{lock_};
    if (failure_) return nullptr;
    if (phase_ == Phase::established)
        return ending == Ending::disconnected ? nullptr : "the peer has broken it (its own log says why)";
    if (peer_.is_client) return "the peer gave up or ended before it confirmed the connection";
    switch (ending) {
        case Ending::rejected: return nullptr;
        case Ending::refused:
            return "nothing listens there, or the peer's library refused the request (is the peer running? Its log "
                   "would say why)";
        case Ending::unreachable: return "it cannot be reached (is its host down, or is a firewall in the way?)";
        default: return "the peer hung up without an answer (has its process ended? Its log would say why)";
    }
}

void ConnectionLog::end(Ending ending, transport::Connection& connection) {
    if (ending == Ending::by_consumer) return;
    if (ending == Ending::timed_out) return fail(connection.hold_up(), "the connect timed out");
    const Explanation& explanation = connection.explanation();
    if (const char* why = explanation ? explanation.text() : cause_of(ending)) fail(why);
}

void ConnectionLog::tick(const Tick& tick, const char* hold_up) {
    const std::scoped_lock held{lock_};
    if (tick.warn_after.count() == 0 || tick.now - since_ < tick.warn_after || std::exchange(has_warned_, true)) return;
    const char* pending = peer_.is_client ? "still accepting the connection from" : "still connecting to";
    log(diverted_to_ == nullptr ? Level::warn : Level::info, "%s %s on %s after %ld s: %s%s",
        phase_ == Phase::requested ? "still holding the request from" : pending, peer_.text().data(), host_.name(),
        static_cast<long>(tick.warn_after.count()), hold_up, advice());
}

void ConnectionLog::report(Report& report, const char* hold_up) const {
    std::unique_lock held{lock_};
    const transport::PeerName peer = peer_;
    const Explanation failure = failure_;
    const Clock::time_point since = since_;
    held.unlock();
    report.text("peer", peer.address[0] != '\0' ? peer.text().data() : "")
        .text("peer_address", peer.address.data())
        .text("peer_host", peer.host.data())
        .number("peer_process", peer.process)
        .number("qualifier", peer.qualifier)
        .flag("passive", peer.is_client)
        .seconds_since("seconds", since)
        .text("hold_up", hold_up)
        .text("failure", failure.text());
}

}  // namespace dapl
