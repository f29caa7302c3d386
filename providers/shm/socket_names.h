// Names shm's sockets. The names are abstract, and so leave nothing on disk. Each user has names of their own.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <vector>

namespace dapl::shm {

struct SocketName {
    [[nodiscard]] const sockaddr& address() const { return reinterpret_cast<const sockaddr&>(name); }

    sockaddr_un name{AF_UNIX, {}};
    socklen_t size{};
};

class SocketNames {
public:
    /// Reads how this process's user namespace maps its uids.
    SocketNames();

    [[nodiscard]] SocketName of_service(uint64_t qualifier) const { return of("service", qualifier); }
    [[nodiscard]] SocketName of_datagram_qp(uint32_t number) const { return of("datagram", number); }

private:
    /// A line of uid_map in user_namespaces(7).
    struct UidRange {
        uid_t inside;
        uid_t outside;
        uint32_t count;
    };

    [[nodiscard]] SocketName of(const char* kind, uint64_t number) const;

    std::vector<UidRange> uid_map_;
};

}  // namespace dapl::shm
