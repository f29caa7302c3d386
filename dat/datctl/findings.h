// Says in words whether a live process is fine, is waiting, or looks wrong.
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

struct Judgement {
    // In each of these, those of one kind are together.
    std::vector<Finding> findings;  ///< What looks wrong.
    std::vector<Finding> notes;     ///< What a sound program may do, and might explain a wait.
    /// For how long it has been polling or waiting for completions, while nothing has moved. 0 unless that is long.
    uint64_t waiting_seconds{};

    [[nodiscard]] bool is_fine() const { return findings.empty() && waiting_seconds == 0; }
    /// "fine", "waiting" or "wrong".
    [[nodiscard]] const char* verdict() const;
    /// Like 2026-03-01T09:30:00Z, as in the log. Empty if it is not waiting.
    [[nodiscard]] std::string waiting_since() const;
};

Judgement judge(const Snapshot& snapshot);

}  // namespace datctl
