#include "providers/software/queue_pair.h"

namespace dapl::software {
namespace {

/// Cards round the number of segments up, and consumers have come to use a few more than they ask for.
transport::QpAttr rounded_up(transport::QpAttr setup) {
    constexpr uint32_t fewest_segments = 4;
    for (auto* shape : {&setup.requests, &setup.receives}) shape->segments = std::max(shape->segments, fewest_segments);
    return setup;
}

}  // namespace

Qp::Qp(transport::Host& host, const transport::QpAttr& setup)
    : setup_{rounded_up(setup)},
      pd_{static_cast<Pd*>(setup.pd)->number()},
      own_receives_{host, nullptr, pd_, setup_.receives},
      receives_{setup.srq != nullptr ? static_cast<ReceiveQueue&>(*setup.srq) : own_receives_} {}

}  // namespace dapl::software
