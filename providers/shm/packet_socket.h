// Sends and receives packets, with their descriptors, on a non-blocking Unix socket.
#pragma once

#include <array>
#include <span>

#include "dapl/support/descriptor.h"
#include "providers/shm/hello.h"

namespace dapl::shm {

struct Packet {
    enum class Kind { none, doorbell, hello, other_version, garbage, hangup };

    Kind kind{};
    Hello hello;  ///< Of another version, only the version is filled in.
    std::array<Descriptor, 2> files;
    bool has_lost_files{};  ///< This process had no descriptor for them.
};

Packet receive_packet(const Descriptor& socket);

/// Returns an errno, or 0.
int send_hello(const Descriptor& socket, const Hello& hello, std::span<const int> files);

/// Gives the peer's process id, and fails if it runs as another user.
Status find_process_of_same_user(const Descriptor& socket, pid_t& process);

}  // namespace dapl::shm
