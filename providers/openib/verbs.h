// Owners for the objects of libibverbs.
#pragma once

#include <infiniband/verbs.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <optional>

#include "dapl/transport/device.h"
#include "dat/common/no_signal.h"

namespace dapl::openib {

/// Soft-iWARP writes to its TCP socket in the thread that calls it, and raises SIGPIPE there if the peer has reset the
/// stream. One of these is held over each call that posts a request, or that makes, answers or ends a connection.
class MayWriteToStream {
public:
    /// The context is null for an id that has no device yet. InfiniBand and RoCE have no streams, and pay nothing.
    explicit MayWriteToStream(const ibv_context* context) {
        if (context != nullptr && context->device->transport_type == IBV_TRANSPORT_IWARP) no_signal_.emplace();
    }

private:
    std::optional<dat::NoSignalFromWrites> no_signal_;
};

template <auto Destroy>
struct Deleter {
    template <class T>
    void operator()(T* object) const {
        Destroy(object);
    }
};

template <class T, auto Destroy>
using Owned = std::unique_ptr<T, Deleter<Destroy>>;

/// Once a device has been reset or removed, the kernel has freed its objects, and each destroy fails with this.
inline constexpr int already_destroyed = EIO;

/// libibverbs then still counts the channel's CQs, and refuses.
inline void destroy_channel(ibv_comp_channel* channel) {
    const int descriptor = channel->fd;
    if (ibv_destroy_comp_channel(channel) != 0) close(descriptor);
}

using OwnedContext = Owned<ibv_context, ibv_close_device>;
using OwnedPd = Owned<ibv_pd, ibv_dealloc_pd>;
using OwnedMr = Owned<ibv_mr, ibv_dereg_mr>;
using OwnedAh = Owned<ibv_ah, ibv_destroy_ah>;
using OwnedCq = Owned<ibv_cq, ibv_destroy_cq>;
using OwnedQp = Owned<ibv_qp, ibv_destroy_qp>;
using OwnedSrq = Owned<ibv_srq, ibv_destroy_srq>;
using OwnedChannel = Owned<ibv_comp_channel, destroy_channel>;

inline constexpr unsigned type_2_windows = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;

using Gid = std::array<uint8_t, 16>;

/// Every datagram queue pair of the reference has this Q_Key, and every queue pair starts at this PSN.
inline constexpr uint32_t datagram_qkey = 0x78654321;
inline constexpr uint32_t first_psn = 1;

}  // namespace dapl::openib
