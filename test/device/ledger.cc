// The test device's lock and ledger.
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>

#include "test/device/objects.h"

namespace test::device {
namespace {

std::mutex mutex;
thread_local bool is_in_call = false;
std::map<std::string, int> counts;

}  // namespace

std::atomic<int (*)(const char*)> failure;

std::atomic<void (*)()> on_crossing{[] {}};

Call::Call() {
    on_crossing.load()();
    mutex.lock();
    is_in_call = true;
}

Call::~Call() {
    is_in_call = false;
    mutex.unlock();
    on_crossing.load()();
}

bool Call::fails(const char* name) {
    const auto ask = failure.load();
    const int number = ask != nullptr ? ask(name) : 0;
    if (number != 0) errno = number;
    return number != 0;
}

bool is_inside() { return is_in_call; }

void Entry::count(const char* kind, int change) {
    if ((counts[kind] += change) == 0) counts.erase(kind);
}

std::string ledger() {
    const Call call;
    std::string text;
    for (const auto& [kind, count] : counts) text += (text.empty() ? "" : ", ") + std::to_string(count) + ' ' + kind;
    return text;
}

int live(const std::string& kind) {
    const Call call;
    return counts.contains(kind) ? counts[kind] : 0;
}

Counter::Counter() : descriptor_{eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC)} {}

Counter::~Counter() { close(descriptor_); }

// Neither is a cancellation point.
void Counter::add() const {
    const uint64_t one = 1;
    syscall(SYS_write, descriptor_, &one, sizeof one);
}

void Counter::take() const {
    uint64_t one = 0;
    syscall(SYS_read, descriptor_, &one, sizeof one);
}

Fabric& fabric() {
    static Fabric the_fabric;
    return the_fabric;
}

QueuePair* Fabric::find(uint32_t number) {
    const auto found = queue_pairs.find(number);
    return found != queue_pairs.end() ? found->second : nullptr;
}

}  // namespace test::device
