// What two connected ofi peers say to each other. A frame is a header and its payload. A request or a response whose
// data takes several frames repeats its header in each. Numbers are little-endian.
#pragma once

#include <boost/endian/arithmetic.hpp>

#include "providers/software/message.h"

namespace dapl::ofi {

/// A frame that has been begun must be finished before a disconnect can follow, so this much may then be copied.
inline constexpr uint32_t max_payload = 256 * 1024;
/// How many reads and atomics may be waiting for their responses.
inline constexpr uint32_t max_outstanding_reads = 32;

enum class Kind : uint8_t {
    request = 1,
    response,  ///< The data of the oldest read or atomic.
    ack,       ///< It says nothing but the count that every frame has.
    rnr_nak,   ///< Request number `key` found no receive. It and all after it are being dropped.
    resume,    ///< Send them again.
    nak,       ///< The oldest request has failed, with the DAT status `key`.
    dreq,      ///< The sender has disconnected.
};

/// The payload of an atomic.
struct AtomicPayload {
    boost::endian::little_uint64_t operand;
    boost::endian::little_uint64_t swap;
};

struct Header {
    /// The lower bits are those of a Message.
    enum Flag : uint8_t {
        ack_request = 8,  ///< Somebody is waiting for its ACK.
        again = 16,       ///< The first frame after a `resume`.
    };

    Kind kind{};
    software::Opcode opcode{};  ///< Of a request.
    uint8_t flags{};
    uint8_t reserved{};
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
    [[nodiscard]] bool is_atomic() const { return kind == Kind::request && message().is_atomic(); }

    /// Whether it is of a known kind, and its payload suits that.
    [[nodiscard]] bool is_sound() const {
        using enum software::Opcode;
        const bool is_data = payload <= length && payload <= max_payload;
        if (kind == Kind::response) return is_data;
        if (kind != Kind::request) return kind >= Kind::ack && kind <= Kind::dreq && payload == 0;
        switch (opcode) {
            case send:
            case write: return is_data && (payload > 0 || length == 0);
            case read: return payload == 0 && length > 0;
            case fetch_add:
            case compare_swap: return payload == sizeof(AtomicPayload) && length == sizeof(uint64_t);
        }
        return false;
    }
};
static_assert(sizeof(Header) == 32);

}  // namespace dapl::ofi
