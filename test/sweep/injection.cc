#include "test/sweep/injection.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <malloc.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "test/device/device.h"

namespace test::faults {
namespace {

std::atomic<bool> is_failing;
std::atomic<bool> keeps_failing;
std::atomic<int64_t> calls_left;
std::atomic<const char*> first_failure;
std::atomic<long> blocks;
thread_local bool is_exempt = false;
thread_local long allocations = 0;

bool fails(const char* call = __builtin_FUNCTION()) {
    if (!is_failing || is_exempt || device::is_inside()) return false;
    const int number = failure_of(call);
    if (number != 0) errno = number;
    return number != 0;
}

/// The libraries have their own operator new. libc's allocations are left alone, as not all of them may fail.
bool is_in_a_dat_library(const void* code) {
    Dl_info found{};
    return dladdr(code, &found) != 0 && std::strstr(found.dli_fname, "/libda") != nullptr;
}

void* counted(void* block) {
    blocks += block != nullptr ? 1 : 0;
    allocations += device::is_inside() ? 0 : 1;
    return block;
}

[[gnu::constructor]] void prepare() {
    is_exempt = true;
    device::failure = failure_of;
    mallopt(M_ARENA_MAX, 1);  // A thread's first allocation would otherwise leave a mapping.
}

}  // namespace

int failure_of(const char* call) {
    if (!is_failing || is_exempt) return 0;
    const int64_t left = --calls_left;
    if (left > 0 || (left < 0 && !keeps_failing)) return 0;
    const char* none = nullptr;
    first_failure.compare_exchange_strong(none, call);
    return ENOMEM;
}

void start_failing(uint64_t first, bool stays) {
    calls_left = static_cast<int64_t>(first);
    keeps_failing = stays;
    first_failure = nullptr;
    is_failing = true;
}

void stop_failing() { is_failing = false; }
const char* failed_call() { return first_failure; }
InLibrary::InLibrary() { is_exempt = false; }
InLibrary::~InLibrary() { is_exempt = true; }
long live_blocks() { return blocks; }
long own_allocations() { return allocations; }

}  // namespace test::faults

using namespace test::faults;

#define REAL(name)                                                                             \
    [] {                                                                                       \
        static const auto real = reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name)); \
        return real;                                                                           \
    }()

extern "C" {

void* real_malloc(size_t size) asm("__libc_malloc");
void* real_calloc(size_t count, size_t size) asm("__libc_calloc");
void* real_realloc(void* block, size_t size) asm("__libc_realloc");
void* real_memalign(size_t alignment, size_t size) asm("__libc_memalign");
void real_free(void* block) asm("__libc_free");

void* malloc(size_t size) {
    const bool may_fail = is_failing && is_in_a_dat_library(__builtin_return_address(0));
    return may_fail && fails() ? nullptr : counted(real_malloc(size));
}
void* calloc(size_t count, size_t size) { return counted(real_calloc(count, size)); }
void* realloc(void* block, size_t size) { return block != nullptr ? real_realloc(block, size) : malloc(size); }
void* aligned_alloc(size_t alignment, size_t size) { return counted(real_memalign(alignment, size)); }
int posix_memalign(void** block, size_t alignment, size_t size) {
    const bool may_fail = is_failing && is_in_a_dat_library(__builtin_return_address(0));
    *block = may_fail && fails() ? nullptr : counted(real_memalign(alignment, size));
    return *block != nullptr ? 0 : ENOMEM;
}
void free(void* block) {
    blocks -= block != nullptr ? 1 : 0;
    real_free(block);
}

// Calls that give something back never fail, and are left alone.
int socket(int domain, int type, int protocol) { return fails() ? -1 : REAL(socket)(domain, type, protocol); }
int bind(int fd, const sockaddr* address, socklen_t size) { return fails() ? -1 : REAL(bind)(fd, address, size); }
int listen(int fd, int backlog) { return fails() ? -1 : REAL(listen)(fd, backlog); }
int connect(int fd, const sockaddr* address, socklen_t size) { return fails() ? -1 : REAL(connect)(fd, address, size); }
int accept4(int fd, sockaddr* address, socklen_t* size, int flags) {
    return fails() ? -1 : REAL(accept4)(fd, address, size, flags);
}
int setsockopt(int fd, int level, int name, const void* value, socklen_t size) {
    return fails() ? -1 : REAL(setsockopt)(fd, level, name, value, size);
}
int getsockopt(int fd, int level, int name, void* value, socklen_t* size) {
    return fails() ? -1 : REAL(getsockopt)(fd, level, name, value, size);
}
ssize_t send(int fd, const void* bytes, size_t size, int flags) {
    return fails() ? -1 : REAL(send)(fd, bytes, size, flags);
}
ssize_t sendto(int fd, const void* bytes, size_t size, int flags, const sockaddr* address, socklen_t address_size) {
    return fails() ? -1 : REAL(sendto)(fd, bytes, size, flags, address, address_size);
}
ssize_t sendmsg(int fd, const msghdr* message, int flags) { return fails() ? -1 : REAL(sendmsg)(fd, message, flags); }
ssize_t recv(int fd, void* bytes, size_t size, int flags) { return fails() ? -1 : REAL(recv)(fd, bytes, size, flags); }
ssize_t recvmsg(int fd, msghdr* message, int flags) { return fails() ? -1 : REAL(recvmsg)(fd, message, flags); }
int getifaddrs(ifaddrs** first) { return fails() ? -1 : REAL(getifaddrs)(first); }
int eventfd(unsigned count, int flags) { return fails() ? -1 : REAL(eventfd)(count, flags); }
int epoll_create1(int flags) { return fails() ? -1 : REAL(epoll_create1)(flags); }
int epoll_ctl(int epoll, int operation, int fd, epoll_event* event) {
    return operation == EPOLL_CTL_ADD && fails() ? -1 : REAL(epoll_ctl)(epoll, operation, fd, event);
}
int ppoll(pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask) {
    return fails() ? -1 : REAL(ppoll)(fds, count, timeout, mask);
}
int ftruncate(int fd, off_t size) { return fails() ? -1 : REAL(ftruncate)(fd, size); }
int fstat(int fd, struct stat* status) { return fails() ? -1 : REAL(fstat)(fd, status); }
void* mmap(void* address, size_t size, int protection, int flags, int fd, off_t offset) {
    return fails() ? MAP_FAILED : REAL(mmap)(address, size, protection, flags, fd, offset);
}
int madvise(void* address, size_t size, int advice) { return fails() ? -1 : REAL(madvise)(address, size, advice); }
FILE* fopen(const char* path, const char* mode) { return fails() ? nullptr : REAL(fopen)(path, mode); }
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*), void* argument) {
    return fails() ? EAGAIN : REAL(pthread_create)(thread, attributes, body, argument);
}
ssize_t process_vm_readv(pid_t pid, const iovec* local, unsigned long count, const iovec* remote,
                         unsigned long remote_count, unsigned long flags) {
    return fails() ? -1 : REAL(process_vm_readv)(pid, local, count, remote, remote_count, flags);
}
ssize_t process_vm_writev(pid_t pid, const iovec* local, unsigned long count, const iovec* remote,
                          unsigned long remote_count, unsigned long flags) {
    return fails() ? -1 : REAL(process_vm_writev)(pid, local, count, remote, remote_count, flags);
}

int fcntl(int fd, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    const long argument = va_arg(arguments, long);
    va_end(arguments);
    return fails() ? -1 : REAL(fcntl)(fd, command, argument);
}

long syscall(long number, ...) {
    std::array<long, 6> each{};
    va_list arguments;
    va_start(arguments, number);
    for (long& argument : each) argument = va_arg(arguments, long);
    va_end(arguments);
    // Reads and writes are of eventfds, and neither they nor futexes need anything.
    if (number != SYS_read && number != SYS_write && number != SYS_futex && fails()) return -1;
    return REAL(syscall)(number, each[0], each[1], each[2], each[3], each[4], each[5]);
}
}
