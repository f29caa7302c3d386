#include "providers/ofi/lingering_sockets.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace dapl::ofi {
namespace {

constexpr std::chrono::seconds linger_time{5};
constexpr std::chrono::milliseconds linger_time_at_close{50};

}  // namespace

bool LingeringSockets::Farewell::advance() {
    if (!unsent.empty()) {
        const ssize_t sent = send(socket.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN) return true;
        unsent.erase(unsent.begin(), unsent.begin() + std::max<ssize_t>(sent, 0));
    }
    if (unsent.empty() && !std::exchange(is_shut, true)) shutdown(socket.get(), SHUT_WR);

    // With MSG_TRUNC, TCP drops what has arrived.
    std::array<std::byte, 4096> unused;
    const ssize_t dropped = recv(socket.get(), unused.data(), unused.size(), MSG_TRUNC);
    if (dropped == 0 || (dropped < 0 && errno != EAGAIN)) return true;
    int unacknowledged = 0;
    return is_shut && ioctl(socket.get(), SIOCOUTQ, &unacknowledged) == 0 && unacknowledged == 0;
}

LingeringSockets::Entry::Entry(LingeringSockets& all, Farewell farewell)
    : all{all},
      farewell{std::move(farewell)},
      watch{all.reactor_, call<&Entry::on_ready>(this)},
      timer{all.reactor_, call<&Entry::close>(this)} {}

void LingeringSockets::Entry::on_ready() {
    if (farewell.advance()) return close();
    if (farewell.is_shut) watch.change(EPOLLIN);
}

void LingeringSockets::add(Descriptor socket, ByteVector unsent) {
    Farewell farewell{std::move(socket), std::move(unsent)};
    if (farewell.advance()) return;
    dat::without_exceptions([&] {
        Entry& entry = entries_.emplace_front(*this, std::move(farewell));
        entry.place = entries_.begin();
        entry.timer.start(linger_time);
        if (!entry.watch.start(entry.farewell.socket.get(), entry.farewell.is_shut ? EPOLLIN : EPOLLIN | EPOLLOUT))
            entry.close();
        return DAT_SUCCESS;
    });
}

LingeringSockets::~LingeringSockets() {
    for (const auto deadline = Clock::now() + linger_time_at_close; !entries_.empty() && Clock::now() < deadline;) {
        std::this_thread::sleep_for(std::chrono::microseconds{100});
        entries_.remove_if([](Entry& each) { return each.farewell.advance(); });
    }
}

}  // namespace dapl::ofi
