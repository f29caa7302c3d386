// Owns one of the library's own threads. It takes no signal that is meant for the program, and the size of its stack
// does not follow `ulimit -s`, which schedulers set to gigabytes.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <memory>
#include <tuple>

#include "dapl/support/status.h"

namespace dapl {

inline void relax_cpu() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
}

/// The kernel's id of a thread of this process. Unlike gettid(2), it makes no system call.
pid_t kernel_id_of(pthread_t thread);

/// It must be joined or detached before it goes.
class Thread : boost::noncopyable {
public:
    static constexpr size_t stack_for_our_code = size_t{1} << 20;
    /// What a thread gets under Linux's default limit.
    static constexpr size_t stack_for_consumer_code = size_t{8} << 20;

    template <class Body>
    Status start(const char* name, size_t stack_size, Body body) {
        struct Launch {
            const char* name;
            Body body;
        };
        const auto run = [](void* argument) -> void* {
            const std::unique_ptr<Launch> launch{static_cast<Launch*>(argument)};
            pthread_setname_np(pthread_self(), launch->name);
            launch->body();
            return nullptr;
        };
        std::unique_ptr<Launch> launch{new Launch{name, std::move(body)}};
        DAPL_TRY(create(stack_size, run, launch.get()));
        std::ignore = launch.release();
        return Status::ok();
    }
    void join();
    void detach();

    [[nodiscard]] bool has_started() const { return has_started_; }
    [[nodiscard]] bool is_this_thread() const { return has_started_ && pthread_equal(handle_, pthread_self()) != 0; }
    [[nodiscard]] pid_t kernel_id() const { return kernel_id_of(handle_); }

private:
    Status create(size_t stack_size, void* (*run)(void*), void* argument);

    pthread_t handle_{};
    bool has_started_{};
};

}  // namespace dapl
