// The thread that carries out the test device's work.
#include <csignal>

#include "test/device/objects.h"

namespace test::device {

Engine::Engine() {
    // The thread inherits the mask, and so never takes a signal that is meant for a test.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    thread_ = std::thread{[this] {
        const Call call;
        while (!is_stopping_) {
            run_due_tasks();
            Call::wait(has_news_, tasks_.empty() ? Clock::time_point::max() : tasks_.begin()->first);
        }
    }};
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

Engine::~Engine() {
    {
        const Call call;
        is_stopping_ = true;
        has_news_.notify_one();
    }
    thread_.join();
}

void Engine::after(Clock::duration delay, std::function<void()> task) {
    const auto added = tasks_.emplace(Clock::now() + delay, std::move(task));
    if (added == tasks_.begin()) has_news_.notify_one();
}

void Engine::run_due_tasks() {
    if (tasks_.empty()) return;
    const auto now = Clock::now();
    while (!tasks_.empty() && tasks_.begin()->first <= now) tasks_.extract(tasks_.begin()).mapped()();
}

void QueuePair::after(Clock::duration delay, void (QueuePair::*method)()) const {
    if (!fabric().engine) return;  // This is a forked child, and the queue pair is its parent's.
    fabric().engine->after(delay, [number = qp_num, method] {
        if (QueuePair* pair = fabric().find(number)) (pair->*method)();
    });
}

}  // namespace test::device
