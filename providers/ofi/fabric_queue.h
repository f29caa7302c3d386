// Owns one of libfabric's completion queues, and the service thread's watch on it. Used under the
// adapter's lock.
//
// libfabric looks at a queue's sockets with epoll or with poll. epoll takes the same time for any number of
// them, but the kernel's work for it adds a tenth to the time of a small message.
#pragma once

#include <poll.h>

#include <optional>

#include "dapl/support/reactor.h"
#include "providers/ofi/library.h"

namespace dapl::ofi {

class FabricQueue {
public:
    /// The most endpoints of a queue that uses poll.
    static constexpr int max_polled = 4;

    FabricQueue(Reactor& reactor, Callback on_ready);
    /// `wait` is FI_WAIT_FD for epoll, or FI_WAIT_POLLFD.
    Status open(fid_domain* domain, fi_wait_obj wait);

    /// Null unless it is open.
    [[nodiscard]] fid_cq* get() const { return queue_.get(); }
    [[nodiscard]] int endpoints() const { return endpoints_; }
    void add_endpoint() { ++endpoints_; }
    /// Call it before the endpoint closes. It may stop the watch.
    void remove_endpoint();

    /// Waits for what libfabric now wants. The queue must have been read since an endpoint last closed.
    Status watch();
    void stop_watching();
    [[nodiscard]] bool is_watched() const { return watched_count_ > 0; }

private:
    /// libfabric has two of its own.
    static constexpr size_t max_descriptors = max_polled + 2;
    using Descriptors = std::array<pollfd, max_descriptors>;

    Status list_descriptors(Descriptors& storage, std::span<const pollfd>& wanted) const;

    Owned<fid_cq> queue_;
    bool uses_poll_{};
    int epoll_ = -1;  ///< libfabric's.
    int endpoints_{};
    Descriptors watched_{};
    size_t watched_count_{};
    std::array<std::optional<Watch>, max_descriptors> watches_;
};

/// The descriptor of a queue that has FI_WAIT_FD.
Status wait_descriptor(fid& queue, int& descriptor);

}  // namespace dapl::ofi
