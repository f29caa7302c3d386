// What two ofi peers say to each other, as pure functions of its bytes.
//
// A packet is one libfabric message, and holds whole frames. A frame is a header and its payload. A request whose
// data takes several frames repeats its header in each. Numbers are little-endian.
#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstring>
#include <optional>
#include <span>

#include "providers/software/message.h"

namespace dapl::ofi {

inline constexpr char protocol_version = 3;
/// What libfabric's own connection request carries, and its answer. Version 1 sends only the first eight bytes
/// with a request, reads no more than those, and sends nothing with an answer.
inline constexpr std::array<char, 9> greeting{'d', 'a', 'p', 'l', 'o', 'f', 'i', '1', protocol_version};

/// 0 if the bytes are no greeting.
inline int version_in(std::span<const std::byte> bytes) {
    constexpr size_t name_size = greeting.size() - 1;
    if (bytes.size() < name_size || std::memcmp(bytes.data(), greeting.data(), name_size) != 0) return 0;
    return bytes.size() > name_size ? static_cast<int>(bytes[name_size]) : 1;
}

/// Each packet says which of these the next may fill, so a quiet connection needs only a small buffer. The first is
/// small.
inline constexpr uint32_t small_packet = 1024;
inline constexpr uint32_t large_packet = 127 * 1024;  ///< With libfabric's header, it fits two of TCP's 64 KiB bursts.
inline constexpr uint32_t max_private_data = 256;
/// How many reads and atomics may be waiting for their responses.
inline constexpr uint32_t max_outstanding_reads = 32;

enum class Kind : uint8_t {
    // A DAT connection, over one of libfabric's. Those that a side sends come in this order, and their `address`
    // is a random number that stands for its adapter.
    req = 1,
    rep,
    rej,
    rtu,
    dreq,

    request,
    ack,       ///< It says nothing but the count that every frame has.
    response,  ///< The data of the oldest read or atomic.
    rnr_nak,   ///< Request number `key` found no receive. It and all after it are being dropped.
    resume,    ///< Send them again.
    nak,       ///< The oldest request has failed, with the DAT status `key`.
};

struct Header {
    /// The lower bits are those of a Message.
    enum Flag : uint8_t {
        ack_request = 8,  ///< Somebody is waiting for a frame in return.
        again = 16,       ///< The first frame after a `resume`.
    };

    Kind kind{};
    software::Opcode opcode{};  ///< Of a request.
    uint8_t flags{};
    uint8_t next_is_large{};                   ///< It counts in the first frame of a packet.
    boost::endian::little_uint32_t acked{};    ///< How many of the peer's requests are complete.
    boost::endian::little_uint32_t payload{};  ///< Bytes with this frame.
    boost::endian::little_uint32_t length{};   ///< Of the whole request.
    boost::endian::little_uint32_t key{};
    boost::endian::little_uint32_t immediate{};
    boost::endian::little_uint64_t address{};

    static Header of(const software::Message& message) {
        return {.kind = Kind::request,
                .opcode = message.opcode,
                .flags = message.flags,
                .length = message.length,
                .key = message.key,
                .immediate = message.immediate,
                .address = message.address};
    }
    [[nodiscard]] software::Message message() const {
        return {.opcode = opcode,
                .flags = static_cast<uint8_t>(flags & software::Message::all_flags),
                .length = length,
                .key = key,
                .immediate = immediate,
                .address = address};
    }
    [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
};
static_assert(sizeof(Header) == 32);

/// The payload of an atomic.
struct AtomicPayload {
    boost::endian::little_uint64_t operand;
    boost::endian::little_uint64_t swap;
};

/// Nothing unless the bytes begin with a whole frame whose payload suits its kind.
inline std::optional<Header> decode(std::span<const std::byte> bytes) {
    using software::Opcode;
    Header header;
    if (bytes.size() < sizeof header) return std::nullopt;
    std::memcpy(&header, bytes.data(), sizeof header);
    if (header.kind < Kind::req || header.kind > Kind::nak || header.payload > bytes.size() - sizeof header)
        return std::nullopt;

    const bool is_data = header.payload <= header.length;
    bool is_sound = header.kind == Kind::response ? is_data : header.payload == 0;
    if (header.kind <= Kind::rej) is_sound = header.payload <= max_private_data;
    if (header.kind == Kind::request) {
        const bool is_atomic = header.opcode == Opcode::fetch_add || header.opcode == Opcode::compare_swap;
        is_sound = ((header.opcode == Opcode::send || header.opcode == Opcode::write) && is_data) ||
                   (header.opcode == Opcode::read && header.payload == 0 && header.length > 0) ||
                   (is_atomic && header.payload == sizeof(AtomicPayload) && header.length == sizeof(uint64_t));
    }
    return is_sound ? std::optional{header} : std::nullopt;
}

}  // namespace dapl::ofi
