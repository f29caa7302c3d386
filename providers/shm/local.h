// What everything on one shm adapter shares.
#pragma once

#include <sys/un.h>

#include "dapl/transport/device.h"
#include "providers/shm/peer_process.h"

namespace dapl::shm {

struct Local {
    explicit Local(transport::Host& host) : host{host} {}

    transport::Host& host;
    KeyTable keys;
    PeerProcesses processes;
    Address address;
    bool may_copy{};  ///< Whether to try process_vm_readv and process_vm_writev.
};

/// An abstract socket name, which leaves nothing on disk. Each user has names of their own.
class SocketName {
public:
    SocketName(const char* kind, uint64_t number) {
        const int length =
            std::snprintf(&name_.sun_path[1], sizeof name_.sun_path - 1, "dapl-shm/%u/%s/%lu", geteuid(), kind, number);
        size_ = offsetof(sockaddr_un, sun_path) + 1 + length;
    }

    [[nodiscard]] const sockaddr& address() const { return reinterpret_cast<const sockaddr&>(name_); }
    [[nodiscard]] socklen_t size() const { return size_; }

private:
    sockaddr_un name_{AF_UNIX, {}};
    socklen_t size_{};
};

}  // namespace dapl::shm
