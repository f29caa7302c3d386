#include "dat/common/log.h"

#include <strings.h>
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

Level chosen_level(const char* mask_variable) {
    constexpr std::array names{"silent", "error", "warn", "info", "debug"};
    if (const char* name = text_setting("DAPL_LOG")) {
        for (size_t level = 0; level < names.size(); ++level) {
            if (strcasecmp(name, names[level]) == 0) return static_cast<Level>(level);
        }
        report_bad_setting("DAPL_LOG", "error, warn, info or debug");
    }
    return level_of_mask(setting(mask_variable, 3, 0, 0xFFFFFFFF));
}

}  // namespace

void configure_log(const char* mask_variable, const char* destination_variable) {
    destinations = setting(destination_variable, to_stream, 0, to_stream | to_syslog);
    log_level = chosen_level(mask_variable);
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
