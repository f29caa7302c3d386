#include "dat/common/log.h"

#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "dat/common/boundary.h"
#include "dat/common/settings.h"

namespace dat {
namespace {

constexpr long to_stream = 1;
constexpr long to_syslog = 2;
std::atomic<long> destinations{to_stream};

// The reference's lowest two bits select errors and warnings, and the others select traces.
Level level_of_mask(long mask) {
    if (mask > 3) return Level::debug;
    if (mask > 1) return Level::warn;
    return mask == 1 ? Level::error : Level::silent;
}

}  // namespace

void configure_log(Logger logger) {
    // Each library has its own copy of this. The registry has named a bad DAPL_LOG already.
    const bool is_registry = logger == Logger::registry;
    destinations = is_registry ? setting("DAT_DBG_DEST", to_stream) : setting("DAPL_DBG_DEST", to_stream);
    const char* name = text_setting("DAPL_LOG");
    const auto level = name != nullptr ? parse_setting(*find_setting(known_settings, "DAPL_LOG"), name) : std::nullopt;
    log_level = level ? static_cast<Level>(*level)
                      : level_of_mask(is_registry ? setting("DAT_DBG_TYPE", 3) : setting("DAPL_DBG_TYPE", 3));
    if (is_registry) setting("DAPL_LOG", 0);
}

void vlog(Level level, const char* format, va_list arguments) {
    if (level > log_level.load(std::memory_order_relaxed)) return;
    const NoCancellation no_cancellation;
    const int saved_errno = errno;

    // One write for the whole line, so that the ranks of a job do not interleave.
    std::array<char, 1024> line{"dapl: "};
    const size_t prefix = std::strlen(line.data());
    std::vsnprintf(&line[prefix], line.size() - prefix - 1, format, arguments);
    if ((destinations & to_syslog) != 0) {
        syslog(LOG_USER | (level <= Level::warn ? LOG_WARNING : LOG_INFO), "%s", line.data());
    }
    if ((destinations & to_stream) != 0) {
        const size_t length = std::strlen(line.data());
        line[length] = '\n';
        [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), length + 1);
    }
    errno = saved_errno;
}

void log(Level level, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vlog(level, format, arguments);
    va_end(arguments);
}

const char* describe_errno(int number) {
    thread_local std::array<char, 64> unknown;
    return strerror_r(number, unknown.data(), unknown.size());
}

}  // namespace dat
