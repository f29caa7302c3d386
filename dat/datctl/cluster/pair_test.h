// The test of one pair of ranks, over their connection.
#pragma once

#include "dat/datctl/cluster/links.h"

namespace datctl::cluster {

/// Both ranks call it at about the same time. It returns `latency_us` and the `megabytes_per_second` that this side can
/// write, or else a `cause` and whether that is `wrong_data`. A link that has failed is disconnected. Each figure takes
/// about that many `seconds`.
Json test_pair(Links& links, int peer, double timeout, double seconds);

}  // namespace datctl::cluster
