// Owners of file descriptors. None of their calls is a cancellation point.
#pragma once

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "dapl/support/status.h"
#include "dat/common/boundary.h"

namespace dapl {

/// It is never 0, 1 or 2, which the program may have closed and may still write to. A forked child does not keep what
/// it refers to, so a helper process holds none of our sockets open.
class Descriptor {
public:
    Descriptor() = default;
    /// Takes the result of the call that opened it. If it then holds nothing, errno says why.
    explicit Descriptor(int number);
    Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    explicit operator bool() const { return number_ >= 0; }
    [[nodiscard]] int get() const { return number_; }

private:
    int number_ = -1;
};

/// Fills those of the descriptors 0, 1 and 2 that are closed, while it lives. So another library does not get them.
class StandardStreamsPlug : boost::noncopyable {
public:
    StandardStreamsPlug() { fill(); }
    ~StandardStreamsPlug();
    /// Adds those that have been closed since.
    void fill();

private:
    std::array<bool, STDERR_FILENO + 1> is_plugged_{};
};

/// A descriptor that is readable from signal() until clear().
class EventFd {
public:
    Status open() {
        descriptor_ = Descriptor{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
        return descriptor_ ? Status::ok() : fail_errno(errno, "eventfd", "this process");
    }

    explicit operator bool() const { return static_cast<bool>(descriptor_); }
    [[nodiscard]] int get() const { return descriptor_.get(); }

    void signal() const {
        const uint64_t one = 1;
        syscall(SYS_write, get(), &one, sizeof one);
    }

    void clear() const {
        uint64_t count = 0;
        syscall(SYS_read, get(), &count, sizeof count);
    }

private:
    Descriptor descriptor_;
};

/// For descriptors that another library opened.
inline Status make_nonblocking(int descriptor, const char* subject) {
    if (fcntl(descriptor, F_SETFL, O_NONBLOCK) == 0 && fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0) return Status::ok();
    return fail_errno(errno, "fcntl", subject);
}

}  // namespace dapl
