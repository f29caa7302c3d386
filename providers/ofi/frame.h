// What two ofi peers say to each other, as pure functions of its bytes.
//
// A frame is one libfabric message: a header, its payload if that is short, and the end mark. A long
// payload is the next message, so that it can go straight to its place. An operation whose data takes
// several frames repeats its header in each. Numbers are little-endian.
#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstring>
#include <optional>
#include <span>

namespace dapl::ofi {

/// What libfabric's own connection request carries. It names this version of the frames.
inline constexpr std::array<char, 8> greeting{'d', 'a', 'p', 'l', 'o', 'f', 'i', '1'};

inline constexpr std::byte end_mark{0xFF};
inline constexpr uint32_t max_inline_payload = 4096;
inline constexpr uint32_t max_payload = 1024 * 1024;
inline constexpr uint32_t max_private_data = 256;
/// How many reads and atomics may be waiting for their answers.
inline constexpr uint32_t max_outstanding_reads = 32;

enum class Kind : uint8_t {
    // A DAT connection, over one of libfabric's.
    request = 1,
    reply,
    reject,
    ready,
    goodbye,
    // Operations.
    send,
    write,
    read,
    fetch_add,
    compare_swap,
    // What became of them.
    done,     ///< It has no news but the count that every frame has.
    answer,   ///< The data of the oldest read or atomic.
    rnr_nak,  ///< Operation number `key` found no receive. It and all after it are being dropped.
    resume,   ///< Send them again.
    refusal,  ///< The oldest operation has failed, with the DAT status `key`.
};

struct Header {
    enum Flag : uint8_t {
        solicited = 1,
        with_immediate = 2,
        with_invalidate = 4,
        ack_request = 8,  ///< Somebody is waiting for a frame in return.
        again = 16,       ///< The first frame after a `resume`.
    };

    Kind kind{};
    uint8_t flags{};
    std::array<uint8_t, 2> unused{};
    boost::endian::little_uint32_t done{};     ///< How many of the peer's operations are complete.
    boost::endian::little_uint32_t payload{};  ///< Bytes with this frame.
    boost::endian::little_uint32_t length{};   ///< Of the whole operation.
    boost::endian::little_uint32_t key{};
    boost::endian::little_uint32_t immediate{};
    boost::endian::little_uint64_t address{};

    [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
    [[nodiscard]] bool is_operation() const { return kind >= Kind::send && kind <= Kind::compare_swap; }
    [[nodiscard]] bool is_atomic() const { return kind == Kind::fetch_add || kind == Kind::compare_swap; }
    [[nodiscard]] bool is_detached() const { return payload > max_inline_payload; }
    [[nodiscard]] size_t frame_size() const {
        return sizeof(Header) + (is_detached() ? 0 : payload.value()) + sizeof end_mark;
    }
};
static_assert(sizeof(Header) == 32);

using FrameBuffer = std::array<std::byte, sizeof(Header) + max_inline_payload + sizeof end_mark>;

/// For a buffer that was all zeros, and is being filled in order. Returns 0 until a frame in it is whole, or
/// is plainly none.
inline size_t size_if_whole(const FrameBuffer& buffer) {
    Header header;
    std::memcpy(&header, buffer.data(), sizeof header);
    return buffer[header.frame_size() - 1] != std::byte{} || header.kind > Kind::refusal ? header.frame_size() : 0;
}

/// The payload of an atomic.
struct Operands {
    boost::endian::little_uint64_t operand;
    boost::endian::little_uint64_t swap;
};

/// Nothing unless the message is a whole frame whose payload suits its kind.
inline std::optional<Header> decode(std::span<const std::byte> message) {
    Header header;
    if (message.size() < sizeof header) return std::nullopt;
    std::memcpy(&header, message.data(), sizeof header);
    if (header.kind < Kind::request || header.kind > Kind::refusal) return std::nullopt;
    if (message.size() != header.frame_size() || message.back() != end_mark) return std::nullopt;

    bool is_sound = header.payload == 0;
    if (header.kind <= Kind::reject) is_sound = header.payload <= max_private_data;
    if (header.is_atomic()) is_sound = header.payload == sizeof(Operands) && header.length == sizeof(uint64_t);
    if (header.kind == Kind::send || header.kind == Kind::write || header.kind == Kind::answer)
        is_sound = header.payload <= std::min(header.length.value(), max_payload);
    return is_sound ? std::optional{header} : std::nullopt;
}

}  // namespace dapl::ofi
