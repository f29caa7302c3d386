#include "providers/ofi/peer_hosts.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

namespace dapl::ofi {
namespace {

using namespace std::chrono_literals;

/// The kernel counts keepalives in seconds, and a host must be given the time for one.
constexpr PeerHosts::Milliseconds min_timeout = 2s;
constexpr int checks_per_timeout = 16;

/// After so long without a packet, the kernel sends a keepalive.
std::chrono::seconds quiet_time(PeerHosts::Milliseconds timeout) {
    constexpr std::chrono::seconds max_keepalive_time{32'767};
    return std::clamp(std::chrono::floor<std::chrono::seconds>(timeout / 3), 1s, max_keepalive_time);
}

/// The C library's `tcp_info` may end before `tcpi_segs_in`, which came with Linux 4.2.
union TcpInfo {
    static constexpr size_t segments_in = 35;

    tcp_info named;
    std::array<uint32_t, segments_in + 1> words;
};

}  // namespace

PeerHosts::PeerHosts(Reactor& reactor, Milliseconds timeout)
    : timeout_{timeout > 0ms ? std::max(timeout, min_timeout) : timeout},
      timer_{reactor, call<&PeerHosts::look>(this)} {}

Status PeerHosts::keep_alive(int socket, Milliseconds peer_timeout) const {
    const Milliseconds timeout =
        timeout_ == 0ms || peer_timeout == 0ms ? timeout_ + peer_timeout : std::min(timeout_, peer_timeout);
    if (timeout == 0ms) return Status::ok();
    const auto quiet = static_cast<int>(quiet_time(timeout).count());
    // Several fit into the timeout, and the kernel itself gives up long after it.
    constexpr int most_probes = 127;
    for (const auto& [option, value] :
         {std::pair{TCP_KEEPIDLE, quiet}, {TCP_KEEPINTVL, std::max(quiet / 4, 1)}, {TCP_KEEPCNT, most_probes}}) {
        if (setsockopt(socket, IPPROTO_TCP, option, &value, sizeof value) != 0)
            return fail_errno(errno, "setsockopt", "a connection");
    }
    return Status::ok();
}

void PeerHosts::add(Socket& socket, int descriptor, const transport::Route& host) {
    if (timeout_ == 0ms) return;
    if (hosts_.empty()) timer_.start(timeout_ / checks_per_timeout);
    Host& known = hosts_[host];
    known.sockets.push_back(socket);
    known.heard_at = socket.looked_at = Clock::now();
    socket.descriptor = descriptor;
}

/// It errs on the early side, by at most the time since the last look.
Clock::time_point PeerHosts::last_heard(Socket& socket, Clock::time_point now) {
    TcpInfo info{};
    socklen_t size = sizeof info;
    if (getsockopt(socket.descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return {};
    const Clock::time_point before = std::exchange(socket.looked_at, now);
    const Clock::time_point heard =
        now - Milliseconds{std::min(info.named.tcpi_last_ack_recv, info.named.tcpi_last_data_recv)};
    // Behind a closed window our probes grow minutes apart. The peer's keepalives still come, and show only in the
    // count. A kernel without that can tell only whether it is waiting for an answer.
    const bool has_heard =
        size >= sizeof info.words
            ? std::exchange(socket.segments_in, info.words[TcpInfo::segments_in]) != info.words[TcpInfo::segments_in]
            : info.named.tcpi_unacked == 0 && info.named.tcpi_probes == 0;
    return has_heard ? std::max(heard, before) : heard;
}

void PeerHosts::look() {
    const auto now = Clock::now();
    const Milliseconds interval = timeout_ / checks_per_timeout;
    List<Socket> silent;
    for (auto& [route, host] : hosts_) {
        // On a crowded link TCP may starve one connection for minutes, so any of them speaks for the host.
        const auto is_in_doubt = [&, &host = host] { return now - host.heard_at > quiet_time(timeout_); };
        for (auto each = host.sockets.begin(); each != host.sockets.end() && is_in_doubt(); ++each)
            host.heard_at = std::max(host.heard_at, last_heard(*each, now));
        if (now + interval - host.heard_at >= timeout_) silent.splice(silent.end(), host.sockets);
    }
    std::erase_if(hosts_, [](const auto& each) { return each.second.sockets.empty(); });
    if (!hosts_.empty()) timer_.start(interval);
    while (!silent.empty()) {
        const Callback on_silence = silent.front().on_silence;
        silent.pop_front();
        on_silence();
    }
}

}  // namespace dapl::ofi
