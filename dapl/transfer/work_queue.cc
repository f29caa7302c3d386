#include "dapl/transfer/work_queue.h"

#include "dapl/transfer/endpoint_posts.h"

namespace dapl {

WorkQueue::WorkQueue(Endpoint& endpoint, EventDispatcher& dispatcher, uint32_t depth, EventDispatcher::Wakes wakes,
                     bool is_datagram)
    : WorkSource{endpoint.hca().work(), this, nullptr},
      endpoint_{endpoint},
      dispatcher_{dispatcher},
      wakes_{wakes},
      is_datagram_{is_datagram},
      depth_{depth},
      mask_{std::bit_ceil(depth) - 1},
      oldest_{next_sequence_} {
    dispatcher_.count_stream(wakes_, 1);
    set_wakes(wakes);
}

WorkQueue::~WorkQueue() { dispatcher_.count_stream(wakes_, -1); }

void WorkQueue::set_wakes(EventDispatcher::Wakes wakes) {
    using enum EventDispatcher::Wakes;
    dispatcher_.count_stream(std::exchange(wakes_, wakes), -1);
    dispatcher_.count_stream(wakes_, 1);
    plain_receive_ = is_datagram_ || wakes == if_solicited ? WorkRecord::not_plain : uint8_t{DAT_DTO_RECEIVE};
    for (uint32_t sequence = oldest_; sequence != next_sequence_; ++sequence) {
        WorkRecord& record = at(sequence);
        if (wakes == if_solicited) record.plain_operation = WorkRecord::not_plain;
        if (wakes != unless_unsignalled && record.report == WorkRecord::Report::quietly)
            record.report = WorkRecord::Report::notify;
    }
}

void WorkQueue::provide() {
    if (!records_) records_ = std::make_unique_for_overwrite<WorkRecord[]>(mask_ + 1);
    room_ = depth_;
}

bool WorkQueue::awaits_completion() const {
    for (uint32_t sequence = next_sequence_; sequence != oldest_;) {
        if (at(--sequence).is_signalled) return true;
    }
    return false;
}

void WorkQueue::retire(const transport::Completion& completion) {
    const bool has_news = completion.status != DAT_DTO_SUCCESS || completion.arrival != transport::Arrival::message;
    if (const WorkRecord* plain = has_news ? nullptr : retire_plainly(completion.id)) {
        return dispatcher_.post(true,
                                [&](DAT_EVENT& event) { endpoint_.describe_plain(*plain, completion.length, event); });
    }
    const auto sequence = static_cast<uint32_t>(completion.id);
    if (!is_outstanding(sequence)) return;
    oldest_ = sequence + 1;
    endpoint_.on_completion(*this, at(sequence), completion);
}

void WorkQueue::flush() {
    while (size() > 0) retire({.id = oldest_, .status = DAT_DTO_ERR_FLUSHED});
}

}  // namespace dapl
