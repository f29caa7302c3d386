// Messages to standard error or syslog. Any thread may log, and logging allocates nothing.
#pragma once

#include <array>
#include <atomic>
#include <cstdarg>

#include "dat/common/log_storms.h"

namespace dat {

enum class Level { silent, error, warn, info, debug };

enum class Logger { registry, provider };
/// Reads DAPL_LOG, or else the reference's variables: DAT_DBG_* for the registry, and DAPL_DBG_* for a provider.
void configure_log(Logger logger);

inline std::atomic<Level> log_level{Level::warn};

[[gnu::format(printf, 2, 3)]] void log(Level level, const char* format, ...);
[[gnu::format(printf, 2, 0)]] void vlog(Level level, const char* format, va_list arguments);

/// Like "dapl[node07:4121]: 2026-03-01T09:30:00.250Z rank 3 job 4711: ". Every line begins with it.
std::array<char, 224> log_prefix();
/// Says how many like messages have been left out. That is also done before each message, and at exit.
void log_storms(Storms which);

/// Thread-safe strerror.
const char* describe_errno(int number);

}  // namespace dat
