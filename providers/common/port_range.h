// The ports that DAPL_PORT_RANGE confines an adapter to, so that a firewall can let them through. The adapter's lock
// guards it.
#pragma once

#include "providers/common/socket_service.h"

namespace dapl::transport {

class PortRange {
public:
    PortRange();

    /// 0 where there is no range.
    [[nodiscard]] uint32_t count() const { return count_; }
    [[nodiscard]] uint16_t at(uint64_t place) const { return static_cast<uint16_t>(first_ + place % count_); }
    /// The port for that number, where there is a range. One outside it is folded into it, in the same way on every
    /// host. Programs step by 1 or by 1,024 to find a free qualifier, so the quotient keeps either step from coming
    /// back to the same port.
    [[nodiscard]] uint16_t confine(uint64_t number) const {
        return number - first_ < count_ ? static_cast<uint16_t>(number) : at(number + number / count_);
    }

    /// A qualifier plus `offset` is its port.
    void describe(Capabilities& capabilities, uint32_t offset = 0) const {
        if (count_ > 0) capabilities.any_qualifiers = {first_ - offset, count_};
    }

    /// Makes a TCP listener. Programs try one qualifier after another for ever, so it logs it when no port is left.
    Status listen(Host& host, const Address& address, ListenerObserver& observer, const SocketService::Adopt& adopt,
                  std::unique_ptr<Listener>& listener);

private:
    [[nodiscard]] bool is_full(const Address& address) const;

    uint32_t first_;
    uint32_t count_;
    uint64_t clashes_{};  ///< Since the last success.
    bool has_reported_{};
};

}  // namespace dapl::transport
