#include "providers/software/queue_pair.h"

namespace dapl::software {
namespace {

/// Cards round the number of segments up, and consumers have come to use a few more than they ask for.
transport::QueuePairSetup rounded_up(transport::QueuePairSetup setup) {
    constexpr uint32_t fewest_segments = 4;
    for (auto* shape : {&setup.requests, &setup.receives}) shape->segments = std::max(shape->segments, fewest_segments);
    return setup;
}

}  // namespace

QueuePair::QueuePair(transport::Host& host, const transport::QueuePairSetup& setup)
    : setup_{rounded_up(setup)},
      zone_{static_cast<Zone*>(setup.zone)->number()},
      own_receives_{host, nullptr, zone_, setup_.receives},
      receives_{setup.shared_queue != nullptr ? static_cast<ReceiveQueue&>(*setup.shared_queue) : own_receives_} {}

}  // namespace dapl::software
