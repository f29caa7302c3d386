#include "dapl/support/thread.h"

#include <link.h>

#include <csignal>
#include <span>

namespace dapl {
namespace {

/// glibc takes a thread's copy of the thread-local variables out of its stack, and programs may have megabytes of them.
size_t size_of_thread_locals() {
    size_t total = 0;
    const auto add = [](dl_phdr_info* object, size_t /*size*/, void* sum) {
        for (const auto& segment : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
            if (segment.p_type == PT_TLS) *static_cast<size_t*>(sum) += segment.p_memsz + segment.p_align;
        }
        return 0;
    };
    dl_iterate_phdr(add, &total);
    return total;
}

}  // namespace

pid_t kernel_id_of(pthread_t thread) {
    // In the kernel's ABI, a thread's CPU clock is the complement of its id, above three bits of flags.
    clockid_t clock = 0;
    pthread_getcpuclockid(thread, &clock);
    return ~(clock >> 3);
}

Status Thread::create(size_t stack_size, void* (*run)(void*), void* argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size + size_of_thread_locals());

    // A thread inherits its creator's mask, so this leaves no moment in which it could take a signal.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const int number = pthread_create(&handle_, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    pthread_attr_destroy(&attributes);

    has_started_ = number == 0;
    return has_started_ ? Status::ok() : fail_errno(number, "pthread_create", "this process");
}

void Thread::join() {
    pthread_join(handle_, nullptr);
    has_started_ = false;
}

void Thread::detach() {
    pthread_detach(handle_);
    has_started_ = false;
}

}  // namespace dapl
