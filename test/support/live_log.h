// Takes standard error while it lives, so that a test can wait for a line.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "dat/common/newer_linux.h"
#include "test/support/process.h"

namespace test {

class LiveLog {
public:
    LiveLog() {
        fcntl(file_, F_SETFL, O_APPEND);  // Children write to it too.
        dup2(file_, STDERR_FILENO);
    }
    ~LiveLog() {
        dup2(earlier_, STDERR_FILENO);
        close(earlier_);
        close(file_);
    }
    LiveLog(const LiveLog&) = delete;
    LiveLog& operator=(const LiveLog&) = delete;

    /// The lines of one process, without their prefix.
    [[nodiscard]] std::vector<std::string> lines(pid_t process = getpid()) const {
        const std::string prefix = "dapl[" + host_name() + ':' + std::to_string(process) + "]: ";
        std::ifstream stream{"/proc/self/fd/" + std::to_string(file_)};
        std::vector<std::string> lines;
        for (std::string line; std::getline(stream, line);) {
            if (line.starts_with(prefix)) lines.push_back(without_stamps(line).substr(prefix.size()));
        }
        return lines;
    }
    /// Returns them once there are so many, or after the tests' patience.
    [[nodiscard]] std::vector<std::string> await(size_t count, pid_t process = getpid()) const {
        eventually([&] { return lines(process).size() >= count; });
        return lines(process);
    }

private:
    int earlier_ = dup(STDERR_FILENO);
    int file_ = dat::create_memfd("log", 0);
};

}  // namespace test
