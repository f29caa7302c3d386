#include "test/cards/overload.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace test::overload {

std::atomic<int> connects_to_time_out;
std::atomic<int> accepts_to_reset;
std::atomic<int> reset_interval;
std::atomic<int> resets;

namespace {

bool takes_one(std::atomic<int>& count) {
    int left = count;
    while (left > 0 && !count.compare_exchange_weak(left, left - 1)) {}
    return left > 0;
}

bool is_unlucky() {
    static std::atomic<int> accepts;
    return reset_interval != 0 && accepts++ % reset_interval == 0;
}

}  // namespace
}  // namespace test::overload

using namespace test::overload;

extern "C" int connect(int fd, const sockaddr* address, socklen_t size) {
    if (!takes_one(connects_to_time_out)) return static_cast<int>(syscall(SYS_connect, fd, address, size));
    errno = ETIMEDOUT;
    return -1;
}

extern "C" int accept4(int fd, sockaddr* address, socklen_t* size, int flags) {
    const auto accepted = static_cast<int>(syscall(SYS_accept4, fd, address, size, flags));
    if (accepted < 0 || !(takes_one(accepts_to_reset) || is_unlucky())) return accepted;
    const linger at_once{1, 0};
    setsockopt(accepted, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close(accepted);
    ++resets;
    errno = ECONNABORTED;
    return -1;
}
