#include "dapl/transfer/work_queue.h"

#include "dapl/endpoint/endpoint.h"

namespace dapl {

WorkQueue::WorkQueue(Endpoint& endpoint, EventDispatcher& dispatcher, uint32_t depth, EventDispatcher::Wakes wakes)
    : WorkSource{endpoint.adapter().work()},
      endpoint_{endpoint},
      dispatcher_{dispatcher},
      wakes_{wakes},
      depth_{depth},
      mask_{std::bit_ceil(depth + spare_depth) - 1},
      oldest_{next_sequence_},
      last_signalled_{next_sequence_ - 1},
      records_{std::make_unique_for_overwrite<WorkRecord[]>(mask_ + 1)} {
    dispatcher_.count_stream(wakes_, 1);
}

WorkQueue::~WorkQueue() { dispatcher_.count_stream(wakes_, -1); }

void WorkQueue::retire(uint32_t sequence, const transport::Completion& completion) {
    if (sequence - oldest_ >= size()) return;
    oldest_ = sequence + 1;
    endpoint_.on_completion(*this, at(sequence), completion);
}

void WorkQueue::flush() {
    while (size() > 0) retire(oldest_, {.status = DAT_DTO_ERR_FLUSHED});
}

}  // namespace dapl
