#include "providers/common/port_range.h"

#include <bit>

#include "dat/common/settings.h"

namespace dapl::transport {

PortRange::PortRange() {
    const long range = dat::setting("DAPL_PORT_RANGE", 0);
    first_ = static_cast<uint32_t>(range >> 16);
    count_ = range == 0 ? 0 : static_cast<uint16_t>(range) - first_ + 1;
}

Status PortRange::listen(Host& host, const Address& address, ListenerObserver& observer,
                         const SocketService::Adopt& adopt, std::unique_ptr<Listener>& listener) {
    Status status = make<SocketService>(listener, std::tie(host.reactor(), observer, adopt), SOCK_STREAM, address.any,
                                        address.size());
    if (!status.is(DAT_CONN_QUAL_IN_USE)) {
        clashes_ = 0;
        has_reported_ = false;
    } else if (count_ > 0 && !has_reported_ && std::has_single_bit(++clashes_) && is_full(address)) {
        has_reported_ = true;
        log(Level::error,
            "cannot listen on %s: all %u ports of DAPL_PORT_RANGE are in use (widen it: a rank may take several)",
            host.name(), count_);
    }
    return status;
}

bool PortRange::is_full(const Address& address) const {
    const Descriptor probe{socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const int on = 1;
    setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    for (uint32_t place = 0; place < count_; ++place) {
        const Address each = address.with_port(at(place));
        if (bind(probe.get(), &each.any, each.size()) == 0 || errno != EADDRINUSE) return false;
    }
    return true;
}

}  // namespace dapl::transport
