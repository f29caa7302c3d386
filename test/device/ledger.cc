// The test device's lock, its ledger, and the conditions that a test sets.
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <mutex>

#include "test/device/objects.h"

namespace test::device {
namespace {

std::mutex mutex;
thread_local bool is_in_call = false;

/// A forked child gets the device in one piece, but not the engine's thread.
[[gnu::constructor]] void prepare_for_fork() {
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                   [] {
                       static Engine* parents_engine = nullptr;
                       parents_engine = fabric().engine ? fabric().engine.release() : parents_engine;
                       mutex.unlock();
                   });
}

}  // namespace

std::atomic<int (*)(const char*)> failure;

std::atomic<void (*)()> on_crossing{[] {}};
std::atomic<void (*)()> in_control_call{[] {}};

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

bool Call::fails_on(const ibv_context* context, const char* name) {
    if (!static_cast<const Context*>(context)->is_lost) return fails(name);
    errno = EIO;
    return true;
}

void Call::write_to_stream() {
    if (fabric().conditions.writes_raise_sigpipe) std::raise(SIGPIPE);
}

void Call::take_control_time() {
    const auto time = fabric().conditions.control_time;
    if (time == time.zero()) return;
    mutex.unlock();
    std::this_thread::sleep_for(time);
    in_control_call.load()();
    mutex.lock();
}

void Call::wait(std::condition_variable& condition, Clock::time_point deadline) {
    std::unique_lock lock{mutex, std::adopt_lock};
    condition.wait_until(lock, deadline);
    lock.release();
}

bool is_inside() { return is_in_call; }

void Entry::count(const char* kind, int change) {
    auto& counts = fabric().ledger;
    if ((counts[kind] += change) == 0) counts.erase(kind);
}

std::string ledger() {
    const Call call;
    std::string text;
    for (const auto& [kind, count] : fabric().ledger)
        text += (text.empty() ? "" : ", ") + std::to_string(count) + ' ' + kind;
    return text;
}

int live(const std::string& kind) {
    const Call call;
    return fabric().ledger.contains(kind) ? fabric().ledger[kind] : 0;
}

void set(const Conditions& conditions) {
    const Call call;
    fabric().conditions = conditions;
    fabric().conditions_have_changed.notify_all();
}

Statistics statistics() {
    const Call call;
    return fabric().statistics;
}

void reset() {
    const Call call;
    fabric().conditions = {};
    fabric().statistics = {};
    fabric().losses.seed();
    for (Card& card : fabric().cards) card.reset();
    fabric().neighbours.clear();
}

Counter::Counter() : descriptor_{eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC)} {}

Counter::~Counter() {
    if (descriptor_ >= 0) close(descriptor_);
}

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
    static Fabric& the_fabric = *new Fabric;  // The engine may outlive main().
    return the_fabric;
}

QueuePair* Fabric::find(uint32_t number) {
    const auto found = queue_pairs.find(number);
    return found != queue_pairs.end() ? found->second : nullptr;
}

}  // namespace test::device
