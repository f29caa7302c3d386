// Child processes, environment variables, and what a process holds.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace test {

/// A forked child, which is killed if it is still there when this goes. Fork before any thread exists.
class Child {
public:
    /// It exits with 0 if `body` returns, and with 1 if that throws.
    explicit Child(const std::function<void()>& body);
    ~Child();
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    [[nodiscard]] pid_t pid() const { return pid_; }
    void signal(int number) const;
    /// Returns once it has stopped.
    void stop() const;
    /// Its exit status, or 128 plus the signal that ended it.
    int wait();

private:
    pid_t pid_{};
};

/// Carries plain values between a parent and its children.
class Pipe {
public:
    Pipe();
    ~Pipe();
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;

    template <class T>
    void put(const T& value) const {
        put_bytes(&value, sizeof value);
    }
    /// Throws if nothing comes.
    template <class T>
    [[nodiscard]] T take() const {
        T value{};
        take_bytes(&value, sizeof value);
        return value;
    }

private:
    void put_bytes(const void* bytes, size_t size) const;
    void take_bytes(void* bytes, size_t size) const;

    int ends_[2]{};
};

/// Sets an environment variable while it lives.
class Setting {
public:
    Setting(const char* name, const std::string& value);
    ~Setting();
    Setting(const Setting&) = delete;
    Setting& operator=(const Setting&) = delete;

private:
    const char* name_;
    std::optional<std::string> previous_;
};

/// While it lives, this process can open no more than `spare` descriptors.
class NoFreeDescriptors {
public:
    explicit NoFreeDescriptors(size_t spare = 0);
    ~NoFreeDescriptors();
    NoFreeDescriptors(const NoFreeDescriptors&) = delete;
    NoFreeDescriptors& operator=(const NoFreeDescriptors&) = delete;

private:
    rlimit previous_{};
    std::vector<int> taken_;
};

std::string host_name();
/// Takes the time, the rank and the job out of each line of a log.
std::string without_stamps(std::string log);
size_t open_descriptors();
size_t running_threads();
/// Those of them that the library started.
size_t service_threads();
/// A figure of /proc/self/status, such as VmRSS, in KiB.
long memory_figure(const std::string& name);
/// A count of this network namespace, from the Tcp lines of /proc/net/snmp, such as RetransSegs.
long tcp_counter(const std::string& name);

/// Returns once `is_true()` is, or false after the tests' patience.
bool eventually(const std::function<bool()>& is_true);
void require(bool condition, const std::string& what);

}  // namespace test
