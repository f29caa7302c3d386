// DAPL_LEGACY_EVENTS chooses between the reference and the DAT specification in two matters. Where it is not set, each
// goes the way in which no program hangs.
#pragma once

#include "dat/common/settings.h"

namespace dapl {

/// Whether an EP's solicited and unsignalled flags keep completions from waking a waiter. The reference ignores them.
inline bool filters_wakeups() { return dat::setting("DAPL_LEGACY_EVENTS", 1) == 0; }

/// The reference never times one out.
inline bool times_out_datagram_connects() { return dat::setting("DAPL_LEGACY_EVENTS", 0) == 0; }

}  // namespace dapl
