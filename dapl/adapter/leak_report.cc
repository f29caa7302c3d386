#include "dapl/adapter/leak_report.h"

#include "dat/common/settings.h"

namespace dapl {
namespace {

constinit std::mutex lock;

/// Never destroyed: consumers close adapters in their own exit handlers.
List<LeakReport>& reports() {
    alignas(List<LeakReport>) static std::array<std::byte, sizeof(List<LeakReport>)> storage;
    static auto* const list = new (storage.data()) List<LeakReport>;
    return *list;
}

std::atomic<pid_t> reporting_process;

[[gnu::destructor]] void report_at_exit() {
    // In a forked child, the lock may have been copied while it was held.
    if (reporting_process != getpid()) return;
    const std::scoped_lock held{lock};
    for (const LeakReport& each : reports()) each.print();
}

}  // namespace

LeakReport::LeakReport(const Object& adapter) : adapter_{adapter} {
    if (dat::setting("DAPL_REPORT_LEAKS", 0) == 0) return;
    const std::scoped_lock held{lock};
    reports().push_back(*this);
    reporting_process = process_;
}

LeakReport::~LeakReport() {
    const std::scoped_lock held{lock};
    unlink();
}

void LeakReport::print() const {
    if (process_ != getpid()) return;
    const Object::Users users = adapter_.describe_users();
    log(Level::error, "at exit, %s is still open, with %s", adapter_.anchor().device_name,
        users[0] != '\0' ? users.data() : "no objects");
}

}  // namespace dapl
