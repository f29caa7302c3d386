// What tests need to play an shm peer that misbehaves.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "test/support/fixtures.h"

namespace test {

/// The writable mappings of the memfds of that name.
inline std::vector<std::span<uint8_t>> mappings_of(const std::string& name) {
    std::vector<std::span<uint8_t>> found;
    std::ifstream maps{"/proc/self/maps"};
    for (std::string line; std::getline(maps, line);) {
        if (!contains(line, name) || !contains(line, " rw-s ")) continue;
        const uintptr_t start = std::stoul(line, nullptr, 16);
        found.emplace_back(reinterpret_cast<uint8_t*>(start),
                           std::stoul(line.substr(line.find('-') + 1), nullptr, 16) - start);
    }
    return found;
}

/// Such a child keeps the library's sockets open.
inline pid_t fork_without_handlers() { return static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)); }

}  // namespace test
