#include "providers/software/pins.h"

#include <thread>

namespace dapl::software {

void Pins::await_copies() {
    const std::scoped_lock waiting{waiting_lock_};
    const std::scoped_lock lock{active_lock_};
    if (active_.empty()) return;
    // One that becomes active again leaves this list. It has yet to read a key for its next copy.
    List<Pin> awaited;
    awaited.swap(active_);
    for (Pin& each : awaited) each.is_active_ = false;
    if (has_membarrier) {
        const auto copies_go_on = let_go_of(active_lock_);
        fence_every_thread();
    }
    while (!awaited.empty()) {
        const Pin& each = awaited.front();
        awaited.pop_front();
        const auto copies_go_on = let_go_of(active_lock_);
        for (const uint32_t count = each.count_; count % 2 != 0 && each.count_ == count;) std::this_thread::yield();
    }
}

Pin::~Pin() {
    const std::scoped_lock waiting{all_.waiting_lock_};
    const std::scoped_lock lock{all_.active_lock_};
    unlink();
}

void Pin::become_active() {
    const std::scoped_lock lock{all_.active_lock_};
    unlink();
    all_.active_.push_back(*this);
    is_active_ = true;
}

}  // namespace dapl::software
