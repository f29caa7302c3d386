#include "providers/shm/socket_names.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

namespace dapl::shm {

SocketNames::SocketNames() {
    const std::unique_ptr<FILE, int (*)(FILE*)> file{std::fopen("/proc/self/uid_map", "re"), std::fclose};
    for (UidRange range{};
         file && std::fscanf(file.get(), "%u %u %u", &range.inside, &range.outside, &range.count) == 3;)
        uid_map_.push_back(range);
}

SocketName SocketNames::of(const char* kind, uint64_t number) const {
    // In a rootless container everybody is root, so a user goes by the uid that they have outside it.
    uid_t user = geteuid();
    const auto range =
        std::ranges::find_if(uid_map_, [&](const UidRange& each) { return user - each.inside < each.count; });
    if (range != uid_map_.end()) user = range->outside + (user - range->inside);

    SocketName socket;
    const int length = std::snprintf(&socket.name.sun_path[1], sizeof socket.name.sun_path - 1, "dapl-shm/%u/%s/%lu",
                                     user, kind, number);
    socket.size = offsetof(sockaddr_un, sun_path) + 1 + length;
    return socket;
}

}  // namespace dapl::shm
