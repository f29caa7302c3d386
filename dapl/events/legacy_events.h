// DAPL_LEGACY_EVENTS, for programs that depend on two things that the reference does against the manual. It
// wakes a waiter whatever an EP's completion flags say, and it never times out a UD connect.
#pragma once

#include <atomic>

#include "dapl/support/status.h"
#include "dat/common/settings.h"

namespace dapl {

inline bool wants_legacy_events() { return dat::setting("DAPL_LEGACY_EVENTS", 0) != 0; }

inline std::atomic<bool> has_suggested_legacy_events;

/// Only the first call says anything.
inline void suggest_legacy_events(const char* symptom, const char* adapter) {
    if (has_suggested_legacy_events.exchange(true)) return;
    log(Level::warn, "%s on %s. If this program worked with DAPL 2.1 and stops here, set DAPL_LEGACY_EVENTS=1", symptom,
        adapter);
}

}  // namespace dapl
