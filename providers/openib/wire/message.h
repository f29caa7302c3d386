// The connection message of scm and ucm, versions 6 to 9, as pure functions of its bytes.
//
//   0 version    2 kind        4 source port    6 target port     8 source QPN   12 target QPN
//  16 data size 20 source id  24 target id     28 reads in       29 source port, bits 16-23
//  30 target port, bits 16-23 31 retries       32 MTU            36 source       64 target
//  92 other source           120 other target 148 private data
//
// The reference leaves bytes 33 to 35 and the two other addresses empty, and its ucm sends a request's
// back in the reply. We use them to agree on a path:
//
//  33 the sender's port: 1 has RoCE v1, 2 has RoCE v2, 4 needs a GRH
//  34 in a reply, the RoCE version that was chosen, as one of those bits
//  92 in a request, the GID that its sender prefers
// 120 in a request, up to seven IPv4 addresses of its port; in a reply, the requester's GID that was chosen
//
// Numbers are big-endian. An address is: 0 family (host order), 2 LID, 4 QPN, 8 GID, 24 port,
// 26 service level, 27 QP type.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace dapl::openib::wire {

using Bytes = std::span<const uint8_t>;

inline constexpr uint16_t oldest_version = 6;
inline constexpr uint16_t version_with_reads = 7;
inline constexpr uint16_t version_with_short_header = 8;
inline constexpr uint16_t current_version = 9;  ///< It adds the MTU.

inline constexpr size_t header_size = 148;
/// On a socket, versions 6 and 7 have two more bytes before the private data.
inline constexpr size_t padded_header_size = 150;
inline constexpr size_t max_private_data = 68;
inline constexpr size_t max_message_size = padded_header_size + max_private_data;

enum class Kind : uint16_t { req = 1, rep, consumer_rej, rej, rtu, dreq, drep };

struct QueueAddress {
    static constexpr size_t size = 28;

    uint16_t family{};
    uint16_t lid{};
    uint32_t qp_num{};
    std::array<uint8_t, 16> gid{};
    uint16_t port{};
    uint8_t service_level{};
    uint8_t queue_type{};

    static QueueAddress decode(std::span<const uint8_t, size> bytes);
    [[nodiscard]] std::array<uint8_t, size> encode() const;
    bool operator==(const QueueAddress&) const = default;
};

struct Message {
    uint16_t version = current_version;
    Kind kind = Kind::req;
    uint32_t source_port{};
    uint32_t target_port{};
    uint32_t source_queue{};
    uint32_t target_queue{};
    uint32_t source_id{};
    uint32_t target_id{};
    uint8_t reads_in{};
    uint8_t retries{};
    uint8_t mtu{};  ///< An ibv_mtu, or 0.
    uint8_t roce_versions{};
    bool needs_grh{};
    uint8_t chosen_roce_version{};
    QueueAddress source{};
    QueueAddress target{};
    QueueAddress other_source{};
    std::array<std::array<uint8_t, 4>, 7> ipv4_addresses{};
    std::array<uint8_t, 16> chosen_gid{};
    uint8_t private_size{};
    std::array<uint8_t, max_private_data> private_data{};

    [[nodiscard]] Bytes private_bytes() const { return {private_data.data(), private_size}; }
    void set_private_data(Bytes bytes);
    bool operator==(const Message&) const = default;
};

struct Encoded {
    std::array<uint8_t, max_message_size> storage{};
    size_t size{};

    [[nodiscard]] Bytes bytes() const { return {storage.data(), size}; }
};

Encoded encode(const Message& message, size_t header = header_size);

/// Nothing if it is malformed or cut short. Of messages that carry no private data, the size is not
/// looked at: the reference leaves an earlier one there.
std::optional<Message> decode_datagram(Bytes bytes);

struct StreamResult {
    enum class State { incomplete, malformed, complete } state{};
    Message message;
    size_t size{};  ///< How many bytes it took.
};

/// Reads the message at the start of what a socket has delivered so far. `is_padded` says that the
/// header is a long one whatever its version.
StreamResult decode_stream(Bytes bytes, bool is_padded);

}  // namespace dapl::openib::wire
