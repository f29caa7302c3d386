#include "providers/shm/queue_pair.h"

#include "providers/shm/memory.h"

namespace dapl::shm {
namespace {

/// Cards round the number of segments up, and consumers have come to use a few more than they ask for.
transport::QueuePairSetup rounded_up(transport::QueuePairSetup setup) {
    constexpr uint32_t fewest_segments = 4;
    for (auto* shape : {&setup.requests, &setup.receives}) shape->segments = std::max(shape->segments, fewest_segments);
    return setup;
}

}  // namespace

QueuePair::QueuePair(Local& local, const transport::QueuePairSetup& setup)
    : local_{local},
      setup_{rounded_up(setup)},
      zone_{static_cast<Zone*>(setup.zone)->number()},
      own_receives_{setup.shared_queue == nullptr ? std::make_unique<ReceiveQueue>(local.host, nullptr, setup_.receives)
                                                  : nullptr},
      receives_{own_receives_ ? *own_receives_ : static_cast<ReceiveQueue&>(*setup.shared_queue)} {}

Status ReliableQueuePair::open(uint32_t number) {
    set_number(number);
    return Status::ok();
}

Status ReliableQueuePair::post(const transport::Request& request) {
    // A bind takes effect at once, and only its completion waits its turn.
    if (request.operation == transport::Operation::bind) [[unlikely]]
        bind_window(*request.binding, scope());
    local_.scheduler.activate(*channel_);
    channel_->post(request);
    return Status::ok();
}

void ReliableQueuePair::stop() {
    if (channel_ != nullptr) channel_->stop();
}

}  // namespace dapl::shm
