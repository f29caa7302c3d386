// A reactor whose service thread runs while this lives.
#pragma once

#include <mutex>

#include "dapl/support/reactor.h"
#include "test/support/process.h"

namespace dapl {

struct RunningReactor {
    RunningReactor() {
        const std::scoped_lock held{lock};
        test::require(reactor.open() && reactor.start("unit", Thread::stack_for_our_code), "it starts");
    }

    AdapterLock lock;
    Reactor reactor{lock};
};

}  // namespace dapl
