// Finds the hosts and links that are to blame for what has gone wrong.
#pragma once

#include "dat/datctl/cluster/results.h"

namespace datctl::cluster {

struct Blame {
    std::string kind;  ///< The name of a rank's state, or of a pair's fault.
    /// The places of one host, or of the two ends of a link. None if no one is to blame.
    std::vector<std::string> hosts;
    std::vector<int> ranks;
    std::string cause;

    /// Like "node07 (10.1.0.7), rank 6".
    [[nodiscard]] std::string subject() const;
};

/// Empty if all is well.
std::vector<Blame> find_the_guilty(const Results& results);

/// Like "0-3,7". They are in order.
std::string as_ranges(const std::vector<int>& numbers);

}  // namespace datctl::cluster
