#include "test/support/process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>
#include <utility>

#include "test/support/node.h"

namespace test {
namespace {

size_t entries_in(const char* folder) {
    return static_cast<size_t>(
        std::distance(std::filesystem::directory_iterator{folder}, std::filesystem::directory_iterator{}));
}

}  // namespace

void require(bool condition, const std::string& what) {
    if (!condition) throw std::runtime_error{"not so: " + what};
}

Child::Child(const std::function<void()>& body) {
    std::fflush(nullptr);
    pid_ = fork();
    require(pid_ >= 0, "fork works");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        body();
    } catch (const std::exception& failure) {
        std::cerr << "child " << getpid() << ": " << failure.what() << '\n';
        _exit(1);
    }
    _exit(0);
}

Child::~Child() {
    if (pid_ == 0) return;
    signal(SIGKILL);
    wait();
}

void Child::signal(int number) const {
    if (pid_ != 0) kill(pid_, number);  // 0 would be the whole process group.
}

void Child::stop() const {
    signal(SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
}

int Child::wait() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Pipe::Pipe() { require(pipe(ends_) == 0, "pipe works"); }

Pipe::~Pipe() {
    for (const int end : ends_) close(end);
}

void Pipe::put_bytes(const void* bytes, size_t size) const {
    require(::write(ends_[1], bytes, size) == static_cast<ssize_t>(size), "the pipe takes it");
}

void Pipe::take_bytes(void* bytes, size_t size) const {
    pollfd readable{ends_[0], POLLIN, 0};
    require(poll(&readable, 1, 3 * patience / 1000) == 1 && ::read(ends_[0], bytes, size) == static_cast<ssize_t>(size),
            "the other process answers");
}

Setting::Setting(const char* name, const std::string& value) : name_{name} {
    if (const char* previous = std::getenv(name)) previous_ = previous;
    setenv(name, value.c_str(), 1);
}

Setting::~Setting() {
    if (previous_) {
        setenv(name_, previous_->c_str(), 1);
    } else {
        unsetenv(name_);
    }
}

NoFreeDescriptors::NoFreeDescriptors(size_t spare) {
    getrlimit(RLIMIT_NOFILE, &previous_);
    const rlimit few{open_descriptors() + 100, previous_.rlim_max};
    require(setrlimit(RLIMIT_NOFILE, &few) == 0, "the limit applies");
    for (int each = 0; (each = dup(STDERR_FILENO)) >= 0;) taken_.push_back(each);
    for (; spare > 0; --spare, taken_.pop_back()) close(taken_.back());
}

NoFreeDescriptors::~NoFreeDescriptors() {
    for (const int each : taken_) close(each);
    setrlimit(RLIMIT_NOFILE, &previous_);
}

std::string without_stamps(std::string log) {
    for (size_t line = 0; (line = log.find("dapl[", line)) != std::string::npos; ++line) {
        const size_t stamp = log.find("]: ", line);
        const size_t end = log.find(": ", log.find('Z', stamp));
        if (end != std::string::npos) log.erase(stamp + 3, end + 2 - (stamp + 3));
    }
    return log;
}

std::string host_name() {
    utsname names{};
    uname(&names);
    return names.nodename;
}

size_t open_descriptors() { return entries_in("/proc/self/fd"); }

size_t running_threads() { return entries_in("/proc/self/task"); }

size_t service_threads() {
    size_t count = 0;
    for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
        std::string name;
        std::ifstream{task.path() / "comm"} >> name;
        count += name == "dapl-service" ? 1 : 0;
    }
    return count;
}

long memory_figure(const std::string& name) {
    std::ifstream status{"/proc/self/status"};
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with(name + ':')) return std::stol(line.substr(name.size() + 1));
    }
    throw std::runtime_error{"no " + name};
}

long tcp_counter(const std::string& name) {
    std::ifstream counters{"/proc/net/snmp"};
    std::string line;
    while (std::getline(counters, line) && !line.starts_with("Tcp:")) {}
    std::istringstream names{line};
    for (std::string each, value; names >> each && counters >> value;) {
        if (each == name) return std::stol(value);
    }
    throw std::runtime_error{"TCP has no counter " + name};
}

bool eventually(const std::function<bool()>& is_true) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds{patience};
    while (!is_true()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(std::chrono::microseconds{200});
    }
    return true;
}

}  // namespace test
