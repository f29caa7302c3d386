#include "dapl/events/wait_queue.h"

#include <poll.h>

#include <array>

namespace dapl {

WaitQueue::Sleeper::Sleeper(EventFdPool& pool) : pool_{pool} {
    if (pool_.idle_.empty()) pool_.idle_.emplace_back();
    borrowed_.splice(borrowed_.end(), pool_.idle_, pool_.idle_.begin());
}

WaitQueue::Sleeper::~Sleeper() {
    if (!bell()) return;
    const bool was_woken = !is_linked();
    if (was_woken) bell().clear();
    pool_.idle_.splice(pool_.idle_.begin(), borrowed_);
}

Status WaitQueue::sleep(const Deadline& deadline, int descriptor, const dat::NoCancellation& no_cancellation) {
    Sleeper sleeper{pool_};
    if (!sleeper.bell()) DAPL_TRY(sleeper.bell().open());
    sleepers_.push_back(sleeper);

    std::array<pollfd, 2> descriptors{{{sleeper.bell().get(), POLLIN, 0}, {descriptor, POLLIN, 0}}};
    const auto left = std::chrono::nanoseconds{deadline.left()}.count();
    const timespec timeout{left / std::nano::den, left % std::nano::den};

    const Reactor::Unlocked unlocked{reactor_};
    const int number = no_cancellation.except_in([&] {
        return ppoll(descriptors.data(), descriptors.size(), deadline.is_never() ? nullptr : &timeout, nullptr) < 0
                   ? errno
                   : 0;
    });
    if (number == EINTR) return error(DAT_INTERRUPTED_CALL);
    return number == 0 ? Status::ok() : fail_errno(number, "ppoll", "this process");
}

void WaitQueue::wake() {
    sleepers_.clear_and_dispose([](Sleeper* sleeper) { sleeper->bell().signal(); });
}

void WaitQueue::dismiss() {
    is_dismissed_ = true;
    wake();
    while (visitors_ > 0) {
        const Reactor::Unlocked unlocked{reactor_};
        std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
}

}  // namespace dapl
