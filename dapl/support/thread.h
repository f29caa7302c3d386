// Starts the library's own threads, which must never take a signal that is meant for the program.
#pragma once

#include <csignal>
#include <thread>

namespace dapl {

/// Throws as std::thread does.
template <class Body>
std::thread start_thread(const char* name, Body body) {
    // A thread inherits its creator's mask, so this leaves no moment in which it could take a signal.
    class SignalsBlocked {
    public:
        SignalsBlocked() {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &previous_);
        }
        ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
        SignalsBlocked(const SignalsBlocked&) = delete;
        SignalsBlocked& operator=(const SignalsBlocked&) = delete;

    private:
        sigset_t previous_{};
    } const blocked;

    return std::thread{[name, body = std::move(body)]() mutable {
        pthread_setname_np(pthread_self(), name);
        body();
    }};
}

}  // namespace dapl
