// What the core hands a transport to do, and what the transport reports when it is done.
#pragma once

#include <dat2/dat.h>

#include <array>
#include <cstdint>
#include <span>

namespace dapl::transport {

class AddressHandle;
class Mr;
class Mw;

/// What a completion names its work by.
using WorkId = uint64_t;
/// The bits of a DAT_DTO_COOKIE.
using Cookie = uint64_t;

/// Never empty.
using Segment = DAT_LMR_TRIPLET;
using Segments = std::span<const Segment>;

/// A set of DAT_MEM_PRIV_FLAGS.
using AccessFlags = uint32_t;

/// shm and ofi put these values on the wire.
enum class Operation : uint8_t {
    send,
    send_invalidate,
    send_datagram,
    write,
    write_immediate,
    read,
    fetch_add,
    compare_swap,
    bind,
    receive,
};

struct Binding {
    Mw* mw;
    Mw* spare;  ///< From Qp::prepare_bind().
    Mr* mr;
    uint64_t address;
    uint64_t length;  ///< 0 unbinds.
    AccessFlags access;
    bool zero_based;
};

/// Everything but a receive. The segments are valid only during the post. A call that is not inlined gets a copy,
/// `Request{request}`, so that the original can stay in registers.
struct Request {
    Operation operation{};
    uint8_t flags{};    ///< Those of its WQE. A suppressed success may be left out.
    uint32_t length{};  ///< It means nothing for a bind.
    WorkId id{};
    Segments segments{};
    uint64_t remote_address{};
    uint32_t rkey{};       ///< For a datagram, the QP number that it goes to.
    uint32_t immediate{};  ///< Passed on as it is, with no change of byte order.
    uint64_t operand{};    ///< The addend, or the value to compare with.
    uint64_t swap{};
    AddressHandle* destination{};
    const Binding* binding{};

    [[nodiscard]] bool is_send() const {
        return operation == Operation::send || operation == Operation::send_invalidate;
    }
    [[nodiscard]] bool is_write() const {
        return operation == Operation::write || operation == Operation::write_immediate;
    }
    [[nodiscard]] bool is_atomic() const {
        return operation == Operation::fetch_add || operation == Operation::compare_swap;
    }
    [[nodiscard]] bool has_response() const { return operation == Operation::read || is_atomic(); }
    [[nodiscard]] bool needs_receive() const { return is_send() || operation == Operation::write_immediate; }
};

/// What completed a receive. A transport need not tell a datagram from a message.
enum class Arrival : uint8_t { message, message_immediate, message_invalidate, write_immediate, datagram };

/// A datagram lands this far into its receive buffer.
inline constexpr uint32_t datagram_header_size = 40;

/// Within one queue, a completion stands for all earlier work that was not reported. It has the layout of an ibv_wc,
/// so that a card's driver can write it in place.
struct Completion {
    WorkId id;
    DAT_DTO_COMPLETION_STATUS status;
    Arrival arrival;        ///< It matters only for a receive, as do all below but the vendor's error.
    bool solicited;         ///< May be left false by a queue that reports this through acknowledge().
    uint32_t vendor_error;  ///< Of a failure, in the device maker's own terms.
    uint32_t length;
    uint32_t immediate;  ///< Or the key that was invalidated.
    uint32_t qp_num;
    std::array<uint32_t, 4> for_verbs;  ///< The rest of the ibv_wc. The second is its wc_flags.

    static Completion of(WorkId id, DAT_DTO_COMPLETION_STATUS status) { return {id, status, {}, {}, 0, 0, 0, 0, {}}; }
};

}  // namespace dapl::transport
