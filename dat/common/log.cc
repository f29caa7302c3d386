#include "dat/common/log.h"

#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "dat/common/boundary.h"
#include "dat/common/launch.h"
#include "dat/common/no_signal.h"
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

/// Like " rank 3 job 4711". It is read once, since a program may change its environment while our threads log.
const std::array<char, 80>& place_in_job() {
    static const auto text = [] {
        const Launch launch = read_launch(secure_getenv);
        std::array<char, 80> place{};
        std::snprintf(place.data(), place.size(), "%s%.12s%s%.48s", *launch.rank != '\0' ? " rank " : "", launch.rank,
                      *launch.job != '\0' ? " job " : "", launch.job);
        return place;
    }();
    return text;
}

/// One write for the whole line, so that the ranks of a job do not interleave.
void write_line(Level level, const char* message) {
    const NoCancellation no_cancellation;
    std::array<char, 1152> line{};
    std::snprintf(line.data(), line.size() - 1, "%s%s", log_prefix().data(), message);
    const size_t length = std::strlen(line.data());
    // Names come from files and programs, and must not steer a terminal.
    std::replace_if(
        line.data(), &line[length], [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
    if ((destinations & to_syslog) != 0) {
        syslog(LOG_USER | (level <= Level::warn ? LOG_WARNING : LOG_INFO), "%s", line.data());
    }
    if ((destinations & to_stream) != 0) {
        line[length] = '\n';
        const NoSignalFromWrites no_signal;
        std::ignore = write(STDERR_FILENO, line.data(), length + 1);
    }
}

void write_summary(const char* summary) { write_line(Level::warn, summary); }

[[gnu::destructor]] void log_storms_at_exit() { log_storms(Storms::all); }

}  // namespace

std::array<char, 224> log_prefix() {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    // gmtime would read the time zone, and allocate.
    const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
    const auto midnight = std::chrono::floor<std::chrono::days>(now);
    const std::chrono::year_month_day date{midnight};
    const std::chrono::hh_mm_ss time{now - midnight};
    std::array<char, 224> prefix{};
    std::snprintf(prefix.data(), prefix.size(), "dapl[%s:%d]: %d-%02u-%02uT%02ld:%02ld:%02ld.%03ldZ%s: ", host.data(),
                  getpid(), static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                  static_cast<unsigned>(date.day()), time.hours().count(), time.minutes().count(),
                  time.seconds().count(), time.subseconds().count(), place_in_job().data());
    return prefix;
}

void log_storms(Storms which) { sum_up(which, write_summary); }

void configure_log(Logger logger) {
    place_in_job();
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
    const Level chosen = log_level.load(std::memory_order_relaxed);
    if (level > chosen) return;
    const int saved_errno = errno;
    std::array<char, 896> message{};
    std::vsnprintf(message.data(), message.size(), format, arguments);
    if (chosen >= Level::info || !joins_storm(message.data(), write_summary)) write_line(level, message.data());
    errno = saved_errno;
}

void log(Level level, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vlog(level, format, arguments);
    va_end(arguments);
}

const char* describe_errno(int number) {
    std::array<char, 1> unknown{};  // GNU's strerror_r uses this only for a number that has no text of its own.
    const char* text = strerror_r(number, unknown.data(), unknown.size());
    return text != unknown.data() ? text : "Unknown error";
}

}  // namespace dat
