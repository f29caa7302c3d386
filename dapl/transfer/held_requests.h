// Owns copies of the requests that an EP has taken while it could not pass them to its queue pair: between an
// accept and the peer's confirmation, and during a graceful disconnect. Used under the adapter's lock.
#pragma once

#include <list>
#include <vector>

#include "dapl/transport/work.h"

namespace dapl {

struct HeldRequest {
    transport::Request request;
    std::vector<transport::Segment> segments;
    uint32_t length;
    DAT_DTO_COOKIE cookie;
    DAT_COMPLETION_FLAGS flags;
};

/// The oldest is first.
using HeldRequests = std::list<HeldRequest>;

}  // namespace dapl
