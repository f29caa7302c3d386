// What the core hands a transport to do, and what the transport reports when it is done.
#pragma once

#include <dat2/dat.h>

#include <cstdint>
#include <span>

namespace dapl::transport {

class AddressHandle;
class Mr;
class Mw;

/// Opaque to the transport.
using WorkId = uint64_t;

/// Never empty.
using Segment = DAT_LMR_TRIPLET;
using Segments = std::span<const Segment>;

/// A set of DAT_MEM_PRIV_FLAGS.
using AccessFlags = uint32_t;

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
    Mr* mr;
    uint64_t address;
    uint64_t length;  ///< 0 unbinds.
    AccessFlags access;
    bool zero_based;
};

/// Everything but a receive. The segments are valid only during the post.
struct Request {
    Operation operation{};
    bool signalled{};  ///< If not, the transport may leave out its success.
    bool solicited{};
    bool fenced{};
    uint32_t length{};
    WorkId id{};
    Segments segments{};
    uint64_t remote_address{};
    uint32_t rkey{};       ///< For a datagram, the queue number that it goes to.
    uint32_t immediate{};  ///< Passed on as it is, with no change of byte order.
    uint64_t operand{};    ///< The addend, or the value to compare with.
    uint64_t swap{};
    AddressHandle* destination{};
    const Binding* binding{};
};

/// What completed a receive. A transport need not tell a datagram from a message.
enum class Arrival : uint8_t { message, message_immediate, message_invalidate, write_immediate, datagram };

/// A datagram lands this far into its receive buffer.
inline constexpr uint32_t datagram_header_size = 40;

/// Within one queue, a completion stands for all earlier work that was not reported.
struct Completion {
    WorkId id{};
    DAT_DTO_COMPLETION_STATUS status{};
    // The next five matter only for receives.
    uint32_t qp_num{};
    uint32_t length{};
    uint32_t immediate{};  ///< Or the key that was invalidated.
    Arrival arrival{};
    bool solicited{};         ///< May be left false by a queue that reports this through acknowledge().
    uint32_t vendor_error{};  ///< Of a failure, in the device maker's own terms.
};

}  // namespace dapl::transport
