#pragma once

#include <cerrno>
#include <csignal>

#include "dat/common/boundary.h"

namespace dat {

/// A write to a pipe or a socket that nobody reads, or to a file that has reached `ulimit -f`, raises a signal that
/// would end the program. While this lives, those that the calling thread raises are dropped.
class NoSignalFromWrites : boost::noncopyable {
public:
    NoSignalFromWrites() {
        sigset_t programs_own{};
        sigpending(&programs_own);
        sigemptyset(&dropped_);
        for (const int number : {SIGPIPE, SIGXFSZ})
            if (sigismember(&programs_own, number) == 0) sigaddset(&dropped_, number);
        pthread_sigmask(SIG_BLOCK, &dropped_, &previous_);
    }

    ~NoSignalFromWrites() {
        const int callers_errno = errno;
        const timespec at_once{};
        while (sigtimedwait(&dropped_, nullptr, &at_once) > 0) {}
        pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
        errno = callers_errno;
    }

private:
    NoCancellation no_cancellation_;
    sigset_t dropped_{};
    sigset_t previous_{};
};

}  // namespace dat
