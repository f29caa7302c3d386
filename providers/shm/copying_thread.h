// What the kernel says of a peer's thread. Any thread may call it, and it allocates nothing.
#pragma once

#include <sys/types.h>

#include <climits>

namespace dapl::shm {

/// gettid(2), without the system call, which would add a third to a small write.
pid_t own_thread_id();

/// Follows a thread that may have entered a copy between processes by the time that this is made.
class CopyingThread {
public:
    CopyingThread(pid_t process, pid_t thread) : process_{process}, thread_{thread} {}

    /// False once it is gone, stopped, asleep in another call, or has run its own code again.
    bool may_be_in_copy();

private:
    pid_t process_;
    pid_t thread_;
    unsigned long first_user_ticks_ = ULONG_MAX;
};

}  // namespace dapl::shm
