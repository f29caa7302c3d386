#include "providers/shm/peer_threads.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace dapl::shm {
namespace {

Descriptor open_reserve() { return Descriptor{open("/", O_PATH | O_CLOEXEC)}; }

/// A container may have the /proc of its host, whose numbers are others.
bool is_proc_of_our_pid_namespace() {
    std::array<char, 16> self{};
    return readlink("/proc/self", self.data(), self.size() - 1) > 0 && std::atoi(self.data()) == getpid();
}

bool is_in_our_pid_namespace(const Descriptor& folder) {
    struct stat ours {};
    struct stat theirs {};
    return stat("/proc/self/ns/pid", &ours) == 0 && fstatat(folder.get(), "ns/pid", &theirs, 0) == 0 &&
           ours.st_ino == theirs.st_ino;
}

}  // namespace

bool ProcReader::prepare() {
    const std::scoped_lock lock{lock_};
    if (!reserve_) reserve_ = open_reserve();
    return static_cast<bool>(reserve_);
}

std::optional<ProcReader::Text> ProcReader::read(const Descriptor& folder, const char* path) {
    const dat::NoCancellation no_cancellation;
    const std::scoped_lock lock{lock_};
    reserve_ = {};
    const AtExit restoring{[this] {
        const int number = errno;
        reserve_ = open_reserve();
        errno = number;
    }};
    const Descriptor file{openat(folder.get(), path, O_RDONLY | O_CLOEXEC)};
    Text text{};
    return file && ::read(file.get(), text.data(), text.size() - 1) > 0 ? std::optional{text} : std::nullopt;
}

void PeerThreads::open(pid_t process) {
    if (process == 0 || !is_proc_of_our_pid_namespace() || !reader_.prepare()) return;
    std::array<char, 32> path{};
    std::snprintf(path.data(), path.size(), "/proc/%d", process);
    Descriptor folder{::open(path.data(), O_PATH | O_CLOEXEC)};
    if (!folder || !is_in_our_pid_namespace(folder)) return;
    process_ = process;
    folder_ = std::move(folder);
}

std::optional<ProcReader::Text> PeerThreads::read(pid_t thread, const char* name) const {
    std::array<char, 32> path{};
    std::snprintf(path.data(), path.size(), "task/%d/%s", thread, name);
    return reader_.read(folder_, path.data());
}

bool PeerThreads::may_be_in_copy(Suspect& suspect) const {
    const auto stat = read(suspect.thread, "stat");
    // Until there is the memory to look, a thread that still exists is taken to be copying.
    if (!stat) return errno != ENOENT && errno != ESRCH && syscall(SYS_tgkill, process_, suspect.thread, 0) == 0;
    const char* field = std::strrchr(stat->data(), ')');
    if (field == nullptr) return false;
    const char state = field[2];
    if (state != 'R' && state != 'S' && state != 'D') return false;
    if (state != 'R') {
        // Yama may let the peer write to us, and not let us read this file.
        const auto call = read(suspect.thread, "syscall");
        if (!call || call->front() == 'r') return true;  // "running"
        const long number = std::strtol(call->data(), nullptr, 10);
        return number == SYS_process_vm_writev || number == SYS_process_vm_readv;
    }
    constexpr int fields_before_user_time = 12;
    for (int count = 0; count < fields_before_user_time && field != nullptr; ++count)
        field = std::strchr(field + 1, ' ');
    if (field == nullptr) return false;
    const unsigned long user_ticks = std::strtoul(field, nullptr, 10);
    suspect.first_user_ticks = std::min(suspect.first_user_ticks, user_ticks);
    return user_ticks < suspect.first_user_ticks + 2;  // One tick may be only the kernel's rounding.
}

}  // namespace dapl::shm
