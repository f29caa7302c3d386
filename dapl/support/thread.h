// Starts the library's own threads, which must never take a signal that is meant for the program.
#pragma once

#include <csignal>
#include <thread>

#include "dapl/support/lock.h"

namespace dapl {

/// Throws as std::thread does.
template <class Body>
std::thread start_thread(const char* name, Body body) {
    // A thread inherits its creator's mask, so this leaves no moment in which it could take a signal.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const AtExit restoring{[&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); }};

    return std::thread{[name, body = std::move(body)]() mutable {
        pthread_setname_np(pthread_self(), name);
        body();
    }};
}

}  // namespace dapl
