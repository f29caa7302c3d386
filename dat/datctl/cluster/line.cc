#include "dat/datctl/cluster/line.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <charconv>
#include <cstring>
#include <thread>

#include "dat/datctl/failure.h"

namespace datctl::cluster {
namespace {

constexpr uint16_t default_port = 7472;
constexpr size_t max_line = 1 << 20;

template <class Value>
void set_option(int socket, int level, int option, const Value& value) {
    setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace

Line::Line(int socket) : socket_{socket} {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_SNDTIMEO, timeval{5, 0});  // It holds for connect too.
}

void Line::send(const Json& message) {
    const std::string text = message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    // What a peer said before it went can still be read.
    if (::send(socket_.number, text.data(), text.size(), MSG_NOSIGNAL) != std::ssize(text))
        shutdown(socket_.number, SHUT_RD);
}

std::optional<Json> Line::receive(Clock::time_point deadline) {
    while (!has_ended_ && input_.find('\n') == std::string::npos) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline, Clock::now()) - Clock::now());
        pollfd readable{socket_.number, POLLIN, 0};
        const int ready = poll(&readable, 1, std::max<int>(left.count(), 0));
        if (ready == 0) return std::nullopt;
        if (ready < 0) continue;
        std::array<char, 4096> block{};
        const ssize_t size = read(socket_.number, block.data(), block.size());
        has_ended_ = size <= 0 || input_.size() > max_line;
        if (!has_ended_) input_.append(block.data(), size);
    }
    if (has_ended_) return std::nullopt;
    const size_t end = input_.find('\n');
    Json message = Json::parse(input_.substr(0, end), nullptr, false);
    input_.erase(0, end + 1);
    has_ended_ = !message.is_object();
    return has_ended_ ? std::nullopt : std::optional<Json>{std::move(message)};
}

Rendezvous::Rendezvous(const std::string& text) : text_{text} {
    std::string host = text;
    uint16_t port = default_port;
    if (const size_t colon = text.rfind(':');
        colon != std::string::npos && (text.find(':') == colon || text[colon - 1] == ']')) {
        const auto [end, problem] = std::from_chars(&text[colon + 1], text.data() + text.size(), port);
        if (problem != std::errc{} || *end != '\0' || port == 0)
            throw Failure{"the rendezvous \"" + text + "\" has no port number from 1 to 65535 behind its colon"};
        host.resize(colon);
    }
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    address_ = parse_address(host);
    address_.sin6_port = htons(port);  // IPv4 has it in the same place.
    // Debian resolves a host's own name to 127.0.1.1, and the other hosts resolve it to an address that they can reach.
    const std::string resolved = format_address(address_);
    listens_everywhere_ = resolved.starts_with("127.") && resolved != host && host != "localhost";
}

std::unique_ptr<OwnedDescriptor> Rendezvous::listen() const {
    auto listener =
        std::make_unique<OwnedDescriptor>(socket(address_.sin6_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    set_option(listener->number, SOL_SOCKET, SO_REUSEADDR, 1);
    sockaddr_in6 address = address_;
    if (listens_everywhere_) reinterpret_cast<sockaddr_in&>(address).sin_addr = {};
    if (bind(listener->number, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
        ::listen(listener->number, SOMAXCONN) == 0)
        return listener;
    if (errno == EADDRINUSE || errno == EADDRNOTAVAIL) return nullptr;
    throw Failure{"cannot listen at the rendezvous " + text_ + ": " + std::strerror(errno)};
}

std::unique_ptr<Line> Rendezvous::dial(double seconds) const {
    for (const auto deadline = after(seconds);; std::this_thread::sleep_for(std::chrono::milliseconds{100})) {
        auto line = std::make_unique<Line>(socket(address_.sin6_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        if (connect(line->descriptor(), reinterpret_cast<const sockaddr*>(&address_), sizeof address_) == 0)
            return line;
        const char* why = std::strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
        if (Clock::now() > deadline) {
            throw Failure{host_name() + " cannot reach the rendezvous " + text_ + ": " + why +
                          " (does a rank run on that host, and does its firewall let the port through?)"};
        }
    }
}

}  // namespace datctl::cluster
