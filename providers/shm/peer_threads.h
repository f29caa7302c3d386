// What /proc says of the threads of a peer. Any thread may ask, and that allocates nothing.
#pragma once

#include <climits>
#include <optional>

#include "dapl/support/descriptor.h"
#include "dapl/support/scope.h"

namespace dapl::shm {

/// Keeps one descriptor in reserve, so that it works in a process that has run out of them. Its own lock guards it.
class ProcReader {
public:
    using Text = std::array<char, 512>;

    /// Returns whether it has its reserve.
    bool prepare();
    /// The start of a file. If it cannot be read, errno says why.
    std::optional<Text> read(const Descriptor& folder, const char* path);

private:
    std::mutex lock_;
    Descriptor reserve_;
};

/// Owns the peer's folder in /proc, so it goes on working after a chroot.
class PeerThreads {
public:
    explicit PeerThreads(ProcReader& reader) : reader_{reader} {}

    /// Leaves it closed unless /proc shows that process, and the ids of its threads mean the same here as there.
    void open(pid_t process);
    [[nodiscard]] bool is_open() const { return static_cast<bool>(folder_); }

    /// Follows a thread that may have entered a copy between processes by the time that this is made.
    struct Suspect {
        pid_t thread;
        unsigned long first_user_ticks = ULONG_MAX;
    };
    /// False once it is gone, stopped, asleep in another call, or has run its own code again.
    bool may_be_in_copy(Suspect& suspect) const;

private:
    std::optional<ProcReader::Text> read(pid_t thread, const char* name) const;

    ProcReader& reader_;
    pid_t process_{};
    Descriptor folder_;
};

}  // namespace dapl::shm
