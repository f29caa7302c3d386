// Takes the libraries' ppoll straight to the C library. ThreadSanitizer's own version stops seeing
// locks in a thread that is cancelled inside it, and then reports races that there are not.
#include <dlfcn.h>
#include <poll.h>

#include <csignal>

extern "C" int ppoll(pollfd* descriptors, nfds_t count, const timespec* timeout, const sigset_t* mask) {
    static auto* const real = reinterpret_cast<decltype(ppoll)*>(dlsym(dlopen("libc.so.6", RTLD_LAZY), "ppoll"));
    return real(descriptors, count, timeout, mask);
}
