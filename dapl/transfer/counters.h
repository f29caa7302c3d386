// Which of an EP's counters each kind of work adds to.
#pragma once

#include <dat2/dat_ib_extensions.h>

#include "dapl/transport/work.h"

namespace dapl {

using EndpointCounters = std::array<uint64_t, DCNT_EP_ALL_COUNTERS>;

struct WorkCounters {
    DAT_EP_COUNTERS count{};
    DAT_EP_COUNTERS bytes{};

    void add(EndpointCounters& counters, uint32_t length) const {
        counters[count] += 1;
        counters[bytes] += length;
    }
};

/// For a post. Atomics have no counter of bytes, and binds have none at all.
constexpr WorkCounters counters_of(transport::Operation operation) {
    switch (operation) {
        using enum transport::Operation;
        case send:
        case send_invalidate: return {DCNT_EP_POST_SEND, DCNT_EP_POST_SEND_DATA};
        case send_datagram: return {DCNT_EP_POST_SEND_UD, DCNT_EP_POST_SEND_UD_DATA};
        case write: return {DCNT_EP_POST_WRITE, DCNT_EP_POST_WRITE_DATA};
        case write_immediate: return {DCNT_EP_POST_WRITE_IMM, DCNT_EP_POST_WRITE_IMM_DATA};
        case read: return {DCNT_EP_POST_READ, DCNT_EP_POST_READ_DATA};
        case fetch_add: return {.count = DCNT_EP_POST_FETCH_ADD};
        case compare_swap: return {.count = DCNT_EP_POST_CMP_SWAP};
        case receive: return {DCNT_EP_POST_RECV, DCNT_EP_POST_RECV_DATA};
        default: return {};
    }
}

/// For a receive that has succeeded.
constexpr WorkCounters counters_of(transport::Arrival arrival) {
    switch (arrival) {
        using enum transport::Arrival;
        case message_immediate: return {DCNT_EP_RECV_IMM, DCNT_EP_RECV_IMM_DATA};
        case write_immediate: return {DCNT_EP_RECV_RDMA_IMM, DCNT_EP_RECV_RDMA_IMM_DATA};
        case datagram: return {DCNT_EP_RECV_UD, DCNT_EP_RECV_UD_DATA};
        default: return {DCNT_EP_RECV, DCNT_EP_RECV_DATA};
    }
}

}  // namespace dapl
