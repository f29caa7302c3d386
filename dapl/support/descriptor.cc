#include "dapl/support/descriptor.h"

#include <atomic>

namespace dapl {
namespace {

/// Which descriptors a Descriptor holds, up to the most that Linux allows by default. A fork may come at any moment,
/// so it has no lock. Only the pages that are used take memory.
std::array<std::atomic<bool>, 1 << 20> is_owned;
std::atomic<int> highest_owned;

void note_owned(int number, bool is_so) {
    if (std::cmp_greater_equal(number, is_owned.size())) return;
    is_owned[number] = is_so;
    for (int highest = highest_owned; highest < number && !highest_owned.compare_exchange_weak(highest, number);) {}
}

/// It can be neither read nor written.
int open_blank() { return open("/", O_PATH | O_CLOEXEC); }

void close_uncancelled(int number) {
    const dat::NoCancellation no_cancellation;
    close(number);
}

/// The numbers stay taken, since the child still has the objects that hold them.
void blank_descriptors_in_child() {
    const dat::NoCancellation no_cancellation;
    const int saved_errno = errno;
    for (int number = 0; number <= highest_owned; ++number) {
        if (!is_owned[number].exchange(false)) continue;
        close(number);
        const int blank = open_blank();
        if (blank == number) continue;
        dup3(blank, number, O_CLOEXEC);
        close(blank);
    }
    errno = saved_errno;
}

[[gnu::constructor]] void watch_for_forks() { pthread_atfork(nullptr, nullptr, blank_descriptors_in_child); }

}  // namespace

Descriptor::Descriptor(int number) : number_{number} {
    if (number >= 0 && number <= STDERR_FILENO) {
        number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close_uncancelled(number);
    }
    if (number_ >= 0) note_owned(number_, true);
}

Descriptor::~Descriptor() {
    if (number_ < 0) return;
    note_owned(number_, false);
    close_uncancelled(number_);
}

void StandardStreamsPlug::fill() {
    const dat::NoCancellation no_cancellation;
    int number = open_blank();
    for (; number >= 0 && number <= STDERR_FILENO; number = open_blank()) is_plugged_[number] = true;
    if (number >= 0) close(number);
}

StandardStreamsPlug::~StandardStreamsPlug() {
    for (int number = 0; number <= STDERR_FILENO; ++number) {
        // The program may have put a file of its own there.
        if (is_plugged_[number] && (fcntl(number, F_GETFL) & O_PATH) != 0) close_uncancelled(number);
    }
}

}  // namespace dapl
