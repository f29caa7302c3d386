// What two ofi peers say on a new TCP connection, before any frame. Numbers are little-endian.
#pragma once

#include <algorithm>
#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstddef>

#include "providers/common/cm_message.h"

namespace dapl::ofi {

/// Of the hellos, the frames and the datagrams.
inline constexpr uint8_t protocol_version = 4;

/// Where an adapter's libfabric endpoint is.
struct FabricAddress {
    std::array<char, 128> bytes{};
    boost::endian::little_uint64_t owner{};  ///< Random, so that the next endpoint with those bytes is told apart.
};

/// The active side sends a REQ, the passive side answers it, and the active side confirms a REP with an RTU.
struct Hello {
    using Kind = transport::CmMessage;
    using Name = std::array<char, 7>;
    using CarrierName = std::array<char, 32>;
    static constexpr Name our_name{'d', 'a', 'p', 'l', 'o', 'f', 'i'};
    /// Every version begins with the name and its number.
    static constexpr size_t greeting_size = 8;

    Name name = our_name;
    uint8_t version = protocol_version;
    Kind kind{};
    uint8_t is_datagram{};
    boost::endian::little_uint16_t private_size{};
    boost::endian::little_uint32_t qp_num{};
    boost::endian::little_uint32_t timeout_ms{};  ///< The sender's. It must hear from the other's kernel within that.
    boost::endian::little_uint64_t qualifier{};   ///< That a REQ is for, or that the passive side listens on.
    boost::endian::little_uint32_t process{};     ///< These two are only for messages.
    std::array<char, 64> host{};
    CarrierName carrier{"tcp"};  ///< Or libfabric's name for its provider. The next two are only for such a one.
    FabricAddress fabric_address{};
    boost::endian::little_uint64_t stream{};  ///< Chosen for the REQ. It names this connection in packets.
    std::array<uint8_t, 256> private_data{};
};
static_assert(sizeof(Hello) == 528);

}  // namespace dapl::ofi
