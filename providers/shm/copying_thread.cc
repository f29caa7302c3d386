#include "providers/shm/copying_thread.h"

#include <pthread.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "dapl/support/descriptor.h"

namespace dapl::shm {
namespace {

using Text = std::array<char, 512>;

/// The start of a file of proc(5), or an empty string.
Text read_task_file(pid_t process, pid_t thread, const char* name) {
    const dat::NoCancellation no_cancellation;
    std::array<char, 64> path{};
    std::snprintf(path.data(), path.size(), "/proc/%d/task/%d/%s", process, thread, name);
    const Descriptor file{open(path.data(), O_RDONLY | O_CLOEXEC)};
    Text text{};
    return file && read(file.get(), text.data(), text.size() - 1) > 0 ? text : Text{};
}

}  // namespace

pid_t own_thread_id() {
    // In the kernel's ABI, a thread's CPU clock is the complement of its id, above three bits of flags.
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(clock >> 3);
}

bool CopyingThread::may_be_in_copy() {
    const Text stat = read_task_file(process_, thread_, "stat");
    const char* field = std::strrchr(stat.data(), ')');
    if (field == nullptr) return false;
    const char state = field[2];
    if (state != 'R' && state != 'S' && state != 'D') return false;
    if (state != 'R') {
        const Text call = read_task_file(process_, thread_, "syscall");
        const long number = std::strtol(call.data(), nullptr, 10);
        return number == SYS_process_vm_writev || number == SYS_process_vm_readv || call[0] == 'r';  // "running"
    }
    constexpr int fields_before_user_time = 12;
    for (int count = 0; count < fields_before_user_time && field != nullptr; ++count)
        field = std::strchr(field + 1, ' ');
    if (field == nullptr) return false;
    const unsigned long user_ticks = std::strtoul(field, nullptr, 10);
    if (!first_user_ticks_) first_user_ticks_ = user_ticks;
    return user_ticks < *first_user_ticks_ + 2;  // One tick may be only the kernel's rounding.
}

}  // namespace dapl::shm
