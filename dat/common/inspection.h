// How datctl looks into a process. Each HCA listens on an abstract Unix socket, and sends every reader that connects
// one report. It reads nothing from them.
//
// A report is a run of strings that each end with a NUL, so that no name needs escaping. A record is its kind, and
// then its fields. A field is a key, a character for its type, and the value. Later releases only add to it.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdio>

namespace dat::inspection {

inline constexpr char text_type = '=';
inline constexpr char number_type = '#';
inline constexpr char flag_type = '?';

/// The kind of the last record, and that of the only other one that another user gets.
inline constexpr const char* end_kind = "end";
inline constexpr const char* refusal_kind = "refused";

/// Each HCA has one thread of this name.
inline constexpr const char* service_thread_name = "dapl-service";

/// An HCA takes the first slot that is free. Anybody can take a name, so a reader checks whose socket it has reached.
inline constexpr int slot_count = 4096;

inline constexpr const char* socket_prefix = "dapl-ng/inspect/";

struct SocketName {
    /// `process` is its id in its own PID namespace.
    SocketName(pid_t process, int slot) {
        const int length =
            std::snprintf(&name.sun_path[1], sizeof name.sun_path - 1, "%s%d/%d", socket_prefix, process, slot);
        size = offsetof(sockaddr_un, sun_path) + 1 + length;
    }
    [[nodiscard]] const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&name); }

    sockaddr_un name{AF_UNIX, {}};
    socklen_t size;
};

}  // namespace dat::inspection
