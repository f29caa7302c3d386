#include "providers/shm/copying_thread.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "dapl/support/descriptor.h"

namespace dapl::shm {
namespace {

using Text = std::array<char, 512>;

/// The start of a file of proc(5). If it cannot be read, errno says why.
std::optional<Text> read_task_file(pid_t process, pid_t thread, const char* name) {
    const dat::NoCancellation no_cancellation;
    std::array<char, 64> path{};
    std::snprintf(path.data(), path.size(), "/proc/%d/task/%d/%s", process, thread, name);
    const Descriptor file{open(path.data(), O_RDONLY | O_CLOEXEC)};
    Text text{};
    return file && read(file.get(), text.data(), text.size() - 1) > 0 ? std::optional{text} : std::nullopt;
}

}  // namespace

pid_t own_thread_id() {
    // In the kernel's ABI, a thread's CPU clock is the complement of its id, above three bits of flags.
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(clock >> 3);
}

bool CopyingThread::may_be_in_copy() {
    const auto stat = read_task_file(process_, thread_, "stat");
    // Without a descriptor or the memory to look, a thread that still exists is taken to be copying.
    if (!stat) return errno != ENOENT && syscall(SYS_tgkill, process_, thread_, 0) == 0;
    const char* field = std::strrchr(stat->data(), ')');
    if (field == nullptr) return false;
    const char state = field[2];
    if (state != 'R' && state != 'S' && state != 'D') return false;
    if (state != 'R') {
        // Yama may let the peer write to us, and not let us read this file.
        const auto call = read_task_file(process_, thread_, "syscall");
        if (!call || call->front() == 'r') return true;  // "running"
        const long number = std::strtol(call->data(), nullptr, 10);
        return number == SYS_process_vm_writev || number == SYS_process_vm_readv;
    }
    constexpr int fields_before_user_time = 12;
    for (int count = 0; count < fields_before_user_time && field != nullptr; ++count)
        field = std::strchr(field + 1, ' ');
    if (field == nullptr) return false;
    const unsigned long user_ticks = std::strtoul(field, nullptr, 10);
    first_user_ticks_ = std::min(first_user_ticks_, user_ticks);
    return user_ticks < first_user_ticks_ + 2;  // One tick may be only the kernel's rounding.
}

}  // namespace dapl::shm
