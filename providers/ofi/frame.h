// What two connected ofi peers say to each other. A frame is a header and its payload. A request or a response whose
// data takes several frames repeats its header in each. Numbers are little-endian.
#pragma once

#include <boost/endian/arithmetic.hpp>

#include "dapl/transport/work_ring.h"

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
    enum Flag : uint8_t {
        solicited = transport::Wqe::solicited,
        ack_request = 8,  ///< Somebody is waiting for its ACK.
        again = 16,       ///< The first frame after a `resume`.
    };

    Kind kind{};
    transport::Operation operation{};  ///< Of a request.
    uint8_t flags{};
    uint8_t reserved{};
    boost::endian::little_uint32_t acked{};    ///< How many of the peer's requests are complete.
    boost::endian::little_uint32_t payload{};  ///< Bytes with this frame.
    boost::endian::little_uint32_t length{};   ///< Of the whole request.
    boost::endian::little_uint32_t key{};
    boost::endian::little_uint32_t immediate{};
    boost::endian::little_uint64_t address{};

    static Header of(const transport::Request& request) {
        return {.kind = Kind::request,
                .operation = request.operation,
                .flags = static_cast<uint8_t>(request.flags & solicited),
                .length = request.length,
                .key = request.rkey,
                .immediate = request.immediate,
                .address = request.remote_address};
    }
    [[nodiscard]] transport::Request request() const {
        return {.operation = operation,
                .flags = static_cast<uint8_t>(flags & solicited),
                .length = length,
                .remote_address = address,
                .rkey = key,
                .immediate = immediate};
    }
    [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
    [[nodiscard]] bool is_atomic() const { return kind == Kind::request && request().is_atomic(); }

    /// Whether it is of a known kind, and its payload suits that.
    [[nodiscard]] bool is_sound() const {
        const bool is_data = payload <= length && payload <= max_payload;
        if (kind == Kind::response) return is_data;
        if (kind != Kind::request) return kind >= Kind::ack && kind <= Kind::dreq && payload == 0;
        if (request().is_send() || request().is_write()) return is_data && (payload > 0 || length == 0);
        if (is_atomic()) return payload == sizeof(AtomicPayload) && length == sizeof(uint64_t);
        return operation == transport::Operation::read && payload == 0 && length > 0;
    }
};
static_assert(sizeof(Header) == 32);

}  // namespace dapl::ofi
