// Sends and receives packets, with their descriptors, on a non-blocking Unix socket.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "dapl/support/descriptor.h"
#include "providers/shm/hello.h"

namespace dapl::shm {

struct Packet {
    enum class Kind { none, doorbell, hello, other_version, garbage, hangup };

    Kind kind{};
    Hello hello;  ///< Of another version, only the version is filled in.
    std::array<Descriptor, 2> files;
};

Packet receive_packet(const Descriptor& socket);

/// Returns an errno, or 0.
int send_hello(const Descriptor& socket, const Hello& hello, std::span<const int> files);

/// The peer's process id, or nothing if it runs as another user.
std::optional<pid_t> process_of_same_user(const Descriptor& socket);

}  // namespace dapl::shm
