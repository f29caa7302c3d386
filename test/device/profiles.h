// What tells one card of the test device from another. All of it is constant.
#pragma once

#include <infiniband/verbs.h>

#include <span>
#include <vector>

namespace test::device {

/// The rules of a driver, and the limits of a typical card of its family.
struct Driver {
    uint32_t vendor{};
    ibv_transport_type transport = IBV_TRANSPORT_IB;
    int max_qp_wr = 1 << 15;
    int max_cqe = 1 << 16;
    int largest_cq = INT32_MAX;  ///< It refuses a larger one, whatever max_cqe says.
    int max_sge = 32;
    int max_sge_rd = 32;
    int max_srq = 1 << 20;
    int max_mw = 1 << 20;
    int max_rd_atomic = 16;
    uint8_t ack_delay = 15;
    unsigned capability_flags{};

    /// Changes `capacity` to what is granted. Returns the bytes of the send queue, or 0 to refuse.
    size_t (*size_queues)(ibv_qp_cap& capacity, ibv_qp_type type){};

    bool has_atomics = true;
    /// Some cards claim memory windows that only the kernel can use.
    bool allocates_windows = true;
    bool resizes_cq = true;
    /// A CQ that it could not resize has lost its memory, and the next use of it is a crash.
    bool refused_resize_breaks_cq{};
    bool has_immediate_data = true;
    bool has_rc = true;
    /// If not, UD is only for the kernel.
    bool creates_address_handles = true;
    bool arms_for_solicited = true;
    bool inlines_only_one_segment{};
    /// rdma_disconnect only begins the close of the TCP stream.
    bool closes_later{};
    /// If not, a QP or a CQ that it refuses leaves errno as it was.
    bool sets_errno = true;
    /// Destroying or resetting a QP takes its completions out of their CQs.
    bool purges_completions = true;
    bool raises_last_wqe = true;
    /// A bind reads past the end of an ibv_mr, into the driver's own type.
    bool has_private_mr{};
    /// A small message comes in its completion, and the poll copies it to the segment's address.
    bool scatters_to_cqe{};
    /// It refuses a receive queue of no size, and a receive or a read with no segment.
    bool refuses_empty_lists{};
    bool refuses_posts_in_error{};
    /// rdma_connect makes the TCP connection itself, and so reports a refusal at once.
    bool connects_in_the_call{};
    bool requests_are_cancellation_points{};
};

struct PortProfile {
    uint8_t host{};  ///< Its address is 127.0.0.host.
    uint16_t lid{};  ///< 0 on Ethernet.
    std::vector<ibv_gid_type> gid_types{};
    uint8_t flags{};
};

struct Profile {
    const char* name{};
    const Driver& driver;
    std::vector<PortProfile> ports{};
};

std::span<const Profile> profiles();

}  // namespace test::device
