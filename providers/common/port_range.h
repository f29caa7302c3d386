// The TCP ports that DAPL_PORT_RANGE confines an adapter's service points to, so that a firewall can let them through.
#pragma once

#include "dapl/transport/device.h"
#include "dat/common/settings.h"

namespace dapl::transport {

class PortRange {
public:
    PortRange() : PortRange{dat::setting("DAPL_PORT_RANGE", 0)} {}

    /// A port outside the range is folded into it, in the same way on every host. Programs step by 1 or by 1,024
    /// to find a free qualifier, so the quotient keeps either step from coming back to the same port.
    [[nodiscard]] uint16_t confine(uint16_t port) const {
        if (count_ == 0 || (port >= first_ && port < first_ + count_)) return port;
        return static_cast<uint16_t>(first_ + (port + port / count_) % count_);
    }

    /// A qualifier plus `offset` is its port.
    void describe(Capabilities& capabilities, uint32_t offset = 0) const {
        if (count_ > 0) capabilities.any_qualifiers = {first_ - offset, count_};
    }

private:
    explicit PortRange(long range)
        : first_{static_cast<uint32_t>(range >> 16)},
          count_{range == 0 ? 0 : static_cast<uint16_t>(range) - first_ + 1} {}

    uint32_t first_;
    uint32_t count_;  ///< 0 where there is no range.
};

}  // namespace dapl::transport
