#include "dat/datctl/snapshot.h"

#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <optional>

#include "dat/common/inspection.h"
#include "dat/common/launch.h"
#include "dat/common/sysfs.h"
#include "dat/datctl/files.h"

namespace datctl {
namespace {

namespace fs = std::filesystem;
namespace inspection = dat::inspection;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds patience{3};

fs::path folder_of(pid_t pid) { return fs::path{"/proc"} / std::to_string(pid); }

/// The value of a line of a status file of proc(5), or an empty string.
std::string status_field(const fs::path& folder, const std::string& name) {
    const std::string status = read_file(folder / "status");
    const size_t start = status.find('\n' + name + ":\t");
    if (start == std::string::npos) return {};
    const std::string rest = status.substr(start + name.size() + 3);
    return rest.substr(0, rest.find('\n'));
}

std::vector<fs::path> service_threads_of(pid_t pid) {
    std::vector<fs::path> threads = entries_of(folder_of(pid) / "task");
    std::erase_if(threads, [](const fs::path& each) {
        return dat::first_line(each / "comm") != inspection::service_thread_name;
    });
    return threads;
}

void describe_process(Snapshot& snapshot) {
    uid_t user = 0;
    std::sscanf(status_field(folder_of(snapshot.pid), "Uid").c_str(), "%*u %u", &user);
    passwd entry{};
    passwd* found = nullptr;
    std::array<char, 4096> room{};
    getpwuid_r(user, &entry, room.data(), room.size(), &found);
    snapshot.user = found != nullptr ? entry.pw_name : std::to_string(user);
    snapshot.command = read_file(folder_of(snapshot.pid) / "cmdline");
    if (snapshot.command.ends_with('\0')) snapshot.command.pop_back();
    std::ranges::replace(snapshot.command, '\0', ' ');

    const std::string environment = '\0' + read_file(folder_of(snapshot.pid) / "environ");
    const dat::Launch launch = dat::read_launch([&](const std::string& name) {
        const size_t start = environment.find('\0' + name + '=');
        return start != std::string::npos ? &environment[start + name.size() + 2] : nullptr;
    });
    snapshot.rank = launch.rank;
    snapshot.job = launch.job;
    snapshot.is_running = std::ranges::any_of(entries_of(folder_of(snapshot.pid) / "task"), [](const fs::path& thread) {
        return !dat::first_line(thread / "comm").starts_with("dapl-") && status_field(thread, "State").starts_with('R');
    });
}

bool is_out_of_descriptors(pid_t pid) {
    rlimit limit{};
    return prlimit(pid, RLIMIT_NOFILE, nullptr, &limit) == 0 &&
           entries_of(folder_of(pid) / "fd").size() >= limit.rlim_cur;
}

/// Abstract sockets belong to a network namespace. Only the calling thread moves.
bool join_network_of(const fs::path& thread) {
    if (dat::link_target(thread / "ns/net") == dat::link_target("/proc/self/ns/net")) return true;
    const OwnedDescriptor space{open((thread / "ns/net").c_str(), O_RDONLY | O_CLOEXEC)};
    return setns(space.number, CLONE_NEWNET) == 0;
}

/// Nothing if the report has not ended by the deadline.
std::optional<std::string> read_report(int socket, Clock::time_point deadline) {
    const std::string end = '\0' + std::string{inspection::end_kind} + '\0';
    std::string bytes;
    for (std::array<char, 65536> block{}; !bytes.ends_with(end);) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        pollfd readable{socket, POLLIN, 0};
        if (poll(&readable, 1, std::max<int>(left.count(), 0)) <= 0) return std::nullopt;
        const ssize_t size = read(socket, block.data(), block.size());
        if (size <= 0) return std::nullopt;
        bytes.append(block.data(), size);
    }
    return bytes;
}

/// Nothing if it is a refusal.
std::optional<LiveAdapter> parse_report(const std::string& bytes, int slot) {
    constexpr std::array types{inspection::text_type, inspection::number_type, inspection::flag_type, '\0'};
    LiveAdapter adapter;
    adapter.slot = slot;
    Record* record = &adapter;
    for (const char* next = bytes.data(); next < bytes.data() + bytes.size(); next += std::strlen(next) + 1) {
        const std::string key{next, std::strcspn(next, types.data())};
        const char* value = next + key.size() + 1;
        switch (value[-1]) {
            case inspection::text_type: record->fields.emplace_back(key, std::string{value}); break;
            case inspection::number_type:
                record->fields.emplace_back(key, uint64_t{std::strtoull(value, nullptr, 10)});
                break;
            case inspection::flag_type: record->fields.emplace_back(key, *value == '1'); break;
            default:
                if (key == inspection::refusal_kind) return std::nullopt;
                if (key != "adapter" && key != inspection::end_kind) record = &adapter.objects[key].emplace_back();
        }
    }
    return adapter;
}

/// Fills in the adapters, and returns why any of them is missing.
std::string ask(Snapshot& snapshot, const std::vector<fs::path>& threads) {
    const std::string pid = std::to_string(snapshot.pid);
    if (const std::string state = status_field(threads[0], "State"); state.starts_with('T') || state.starts_with('t'))
        return "it is stopped, by a signal or a debugger (kill -CONT " + pid + " lets it go on)";
    const auto keeps_us_out = [&](const std::string& why) {
        snapshot.is_private = true;
        return why;
    };
    // Another user's namespace is hidden, and may be ours all the same.
    const bool is_hidden = dat::link_target(threads[0] / "ns/net").empty();
    const std::string is_elsewhere = "it is in another network namespace (run datctl as root, or in that namespace)";
    if (!is_hidden && !join_network_of(threads[0])) return keeps_us_out(is_elsewhere);

    // In a container, it knows itself by the last of these.
    const std::string ids = status_field(folder_of(snapshot.pid), "NSpid");
    const pid_t own_id = ids.empty() ? snapshot.pid : std::stoi(ids.substr(ids.rfind('\t') + 1));
    const auto deadline = Clock::now() + patience;
    size_t silent = 0;
    for (int slot = 0; slot < inspection::slot_count && snapshot.adapters.size() + silent < threads.size(); ++slot) {
        const inspection::SocketName name{own_id, slot};
        const OwnedDescriptor link{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
        if (connect(link.number, name.address(), name.size) != 0) {
            silent += errno == EAGAIN ? 1 : 0;  // Earlier readers have filled its backlog.
            continue;
        }
        ucred owner{};
        socklen_t size = sizeof owner;
        if (getsockopt(link.number, SOL_SOCKET, SO_PEERCRED, &owner, &size) != 0 || owner.pid != snapshot.pid) continue;
        // One adapter that is wedged leaves the others a moment.
        const auto bytes = read_report(link.number, std::max(deadline, Clock::now() + std::chrono::milliseconds{200}));
        silent += bytes ? 0 : 1;
        if (!bytes) continue;
        auto adapter = parse_report(*bytes, slot);
        if (!adapter) return keeps_us_out("it belongs to " + snapshot.user + ", and only that user or root may look");
        snapshot.adapters.push_back(std::move(*adapter));
    }

    if (silent == 0 && !snapshot.adapters.empty()) return "";
    // Anybody may read the sockets of a process's namespace.
    const bool listens =
        read_file(threads[0] / "net/unix")
            .find(std::string{"@"} + inspection::socket_prefix + std::to_string(own_id) + '/') != std::string::npos;
    if (silent == 0)
        return keeps_us_out(listens ? is_elsewhere : "it was started with DAPL_INSPECT=0, or runs an older dapl-ng");
    if (is_out_of_descriptors(snapshot.pid))
        return "it has run out of descriptors, and cannot answer (raise ulimit -n)";
    return "it has not answered in " + std::to_string(patience.count()) +
           " s: a DAT call does not return, or the process is frozen (gdb -p " + pid + " shows its threads)";
}

}  // namespace

uint64_t LiveAdapter::sum(const std::string& kind, std::string_view key) const {
    uint64_t total = 0;
    for (const Record& each : objects.at(kind)) total += each.number(key);
    return total;
}

Snapshot take_snapshot(pid_t pid) {
    Snapshot snapshot;
    snapshot.pid = pid;
    snapshot.time = Clock::now();
    const std::vector<fs::path> threads = service_threads_of(pid);
    snapshot.has_adapter = !threads.empty();
    if (!snapshot.has_adapter) {
        snapshot.silence = access(folder_of(pid).c_str(), F_OK) == 0
                               ? "it has no adapter of dapl-ng open (datctl ps lists those that have)"
                               : "there is no such process (datctl ps lists those that have an adapter open)";
        return snapshot;
    }
    describe_process(snapshot);
    snapshot.silence = std::async(std::launch::async, [&] { return ask(snapshot, threads); }).get();
    return snapshot;
}

std::vector<pid_t> processes_with_adapters() {
    std::vector<pid_t> processes;
    for (const fs::path& each : entries_of("/proc")) {
        const pid_t pid = std::atoi(each.filename().c_str());
        if (pid > 0 && !service_threads_of(pid).empty()) processes.push_back(pid);
    }
    std::ranges::sort(processes);
    return processes;
}

}  // namespace datctl
