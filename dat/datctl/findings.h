// Says in words what looks wrong in a live process.
#pragma once

#include "dat/datctl/snapshot.h"

namespace datctl {

struct Finding {
    /// A short name that scripts can rely on, like "send-waits-for-receive".
    std::string kind;
    std::string cause;
    std::string fix;
    // Both are null where it is about the whole process. They lead into the snapshot.
    const LiveAdapter* adapter{};
    const Record* record{};
    std::string object{};  ///< Like "EP 3".
};

/// Findings of one kind are together.
std::vector<Finding> find_what_looks_wrong(const Snapshot& snapshot);

}  // namespace datctl
