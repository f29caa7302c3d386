// What one adapter sends another over the fabric: a header, and the next bytes of one connection's frames. A packet
// without those only gives credit. Numbers are little-endian.
#pragma once

#include <boost/endian/arithmetic.hpp>

namespace dapl::ofi {

/// How many packets of a stream may be on their way, or unread. It bounds what a stopped peer can cost.
inline constexpr uint32_t window = 8;
/// With this, a long frame fills four packets.
inline constexpr uint32_t max_packet_size = 64 * 1024 + 64;

struct PacketHeader {
    boost::endian::little_uint64_t stream{};    ///< The receiver's name for it. No later connection has the same.
    boost::endian::little_uint32_t number{};    ///< Completions need not come in order.
    boost::endian::little_uint32_t consumed{};  ///< How many packets of the other direction have been read.
};

}  // namespace dapl::ofi
