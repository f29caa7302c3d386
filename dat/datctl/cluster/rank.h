// What each rank does: it joins the coordinator, and then does as that says.
//
// A rank says `hello`. It is then told to `connect` once, to `test` one peer at a time, and to `end`, and it answers
// the first two. `wait` comes each second, to show that the coordinator lives. A rank that cannot go on sends its
// `failure`.
#pragma once

#include "dat/datctl/cluster/line.h"
#include "dat/datctl/commands.h"

namespace datctl::cluster {

/// Of the messages above, and of the test of a pair.
inline constexpr int protocol_version = 1;
/// Seconds that a live process may take over an answer, beyond the timeout of the work itself.
inline constexpr double grace = 5;

/// Returns whether the coordinator has found all well. It throws if there is no verdict.
bool be_rank(const ClusterPlan& plan, const Rendezvous& rendezvous);

}  // namespace datctl::cluster
