// The work that an adapter's EPs have done between two snapshots, for each second.
#pragma once

#include <array>

#include "dat/datctl/snapshot.h"

namespace datctl {

struct Rates {
    /// The counters of an EP's record.
    static constexpr std::array keys{"sends",      "writes",      "reads",      "atomics",      "receives",
                                     "send_bytes", "write_bytes", "read_bytes", "receive_bytes"};
    using OfEp = std::map<std::string, double>;

    /// `adapter` is one of `now`.
    Rates(const LiveAdapter& adapter, const Snapshot& now, const Snapshot& before);
    /// Unless `is_whole`, only the busiest EPs are shown.
    void print(bool is_whole) const;

    const LiveAdapter& adapter;
    std::vector<OfEp> eps;  ///< In the order of their records.
    OfEp total;
};

}  // namespace datctl
