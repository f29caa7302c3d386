// The packets that set up a connection. Both sides are on one host, so they are in its byte order.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>

#include "providers/common/cm_message.h"
#include "providers/shm/layout.h"

namespace dapl::shm {

/// A REQ brings the key table and the rings, and a REP the key table. Between UD endpoints, neither brings
/// anything. After the RTU, every packet is a one-byte doorbell.
struct Hello {
    using Kind = transport::CmMessage;
    static constexpr size_t max_private_data = 256;

    uint32_t version = protocol_version;
    Kind kind{};
    uint8_t is_datagram{};
    uint16_t private_size{};
    uint32_t pd{};
    uint32_t qp_num{};
    int64_t service_thread{};
    uint64_t nonce_address{};
    std::array<uint8_t, max_private_data> private_data{};

    /// Nothing if the bytes are not a whole packet of this version.
    static std::optional<Hello> decode(std::span<const uint8_t> bytes) {
        Hello hello;
        if (bytes.size() != sizeof hello) return std::nullopt;
        std::memcpy(&hello, bytes.data(), sizeof hello);
        const bool is_sound = hello.version == protocol_version && hello.kind >= Kind::req && hello.kind <= Kind::rtu &&
                              hello.private_size <= max_private_data;
        return is_sound ? std::optional{hello} : std::nullopt;
    }

    [[nodiscard]] std::span<const uint8_t> private_bytes() const { return {private_data.data(), private_size}; }
    void set_private_data(std::span<const uint8_t> bytes) {
        private_size = static_cast<uint16_t>(std::min(bytes.size(), max_private_data));
        std::copy_n(bytes.begin(), private_size, private_data.begin());
    }
};

}  // namespace dapl::shm
