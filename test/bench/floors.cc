// What the machine can do with no library.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <vector>

#include "test/bench/pair.h"

namespace test {
namespace {

struct Place {
    pid_t process;
    void* address;
};

void copy(void* own, const Place& other, size_t size) {
    const iovec local{own, size};
    const iovec remote{other.address, size};
    if (process_vm_writev(other.process, &local, 1, &remote, 1, 0) != static_cast<ssize_t>(size))
        require(false, "copies are allowed");
}

/// Half of a round trip. `put(value)` writes what the other side is watching.
template <class Put>
double ping_pong(const Side& side, const std::atomic<uint64_t>& watched, Put put) {
    uint64_t value = 0;
    return side.time([&](uint64_t count) {
        for (; count > 0; --count) {
            ++value;
            if (side.is_first) put(value);
            while (watched != value) {}
            if (!side.is_first) put(value);
        }
    }) / 2;
}

/// A non-blocking TCP connection between the two sides, on loopback.
int join_by_socket(const Side& side) {
    sockaddr_in own{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t size = sizeof own;
    auto* address = reinterpret_cast<sockaddr*>(&own);
    int made = socket(AF_INET, SOCK_STREAM, 0);
    require(side.is_first ||
                (bind(made, address, size) == 0 && listen(made, 1) == 0 && getsockname(made, address, &size) == 0),
            "it listens");
    own = side.swap(own);
    if (!side.is_first) made = accept(made, nullptr, nullptr);
    const int on = 1;
    require((!side.is_first || connect(made, address, size) == 0) && fcntl(made, F_SETFL, O_NONBLOCK) == 0 &&
                setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0,
            "it connects");
    return made;
}

}  // namespace

double pass_by_socket(size_t size, bool sleeps) {
    return on_two_processors([&](const Side& side) {
        const int socket = join_by_socket(side);
        const int epoll = sleeps ? epoll_create1(0) : -1;
        epoll_event event{.events = EPOLLIN, .data = {}};
        require(!sleeps || epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) == 0, "it is watched");
        const std::vector<char> outbox(size, 1);
        std::vector<char> inbox(size);
        const auto put = [&] {
            for (size_t done = 0; done < size;)
                done += std::max<ssize_t>(send(socket, &outbox[done], size - done, 0), 0);
        };
        const auto take = [&] {
            for (size_t done = 0; done < size;) {
                if (sleeps) epoll_wait(epoll, &event, 1, -1);
                done += std::max<ssize_t>(recv(socket, &inbox[done], size - done, 0), 0);
            }
        };
        return side.time([&](uint64_t count) {
            for (; count > 0; --count) {
                if (side.is_first) put();
                take();
                if (!side.is_first) put();
            }
        }) / 2;
    });
}

double pass_cache_line() {
    auto* words = static_cast<std::atomic<uint64_t>*>(
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    return on_two_processors([&](const Side& side) {
        return ping_pong(side, words[side.is_first ? 0 : 1],
                         [&](uint64_t value) { words[side.is_first ? 1 : 0].store(value, std::memory_order_release); });
    });
}

double copy_memory(size_t size) {
    return on_two_processors([&](const Side& side) {
        const std::vector<char> source(size, 1);
        std::vector<char> target(size);
        void* (*volatile call)(void*, const void*, size_t) = std::memcpy;
        return side.time([&](uint64_t count) {
            for (; side.is_first && count > 0; --count) call(target.data(), source.data(), size);
        });
    });
}

double copy_between_processes(size_t size) {
    return on_two_processors([&](const Side& side) {
        std::vector<char> bytes(size, 1);
        const Place other = side.swap(Place{getpid(), bytes.data()});
        return side.time([&](uint64_t count) {
            for (; side.is_first && count > 0; --count) copy(bytes.data(), other, size);
        });
    });
}

double pass_word_by_system_call() {
    return on_two_processors([&](const Side& side) {
        alignas(64) std::atomic<uint64_t> watched{};
        const Place other = side.swap(Place{getpid(), &watched});
        return ping_pong(side, watched, [&](uint64_t value) { copy(&value, other, sizeof value); });
    });
}

}  // namespace test
