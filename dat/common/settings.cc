#include "dat/common/settings.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string_view>

#include "dat/common/log.h"

namespace dat {
namespace {

bool is_first_report(std::string_view name, std::string_view value) {
    static std::array<std::atomic<size_t>, 64> reported;
    const std::hash<std::string_view> hash;
    const size_t mark = (hash(name) * 31 + hash(value)) | 1U;
    for (auto& slot : reported) {
        size_t found = 0;
        if (slot.compare_exchange_strong(found, mark)) return true;
        if (found == mark) return false;
    }
    return true;
}

}  // namespace

const char* text_setting(SettingName name) {
    const char* value = secure_getenv(name.known.name);
    return value != nullptr && *value != '\0' ? value : nullptr;
}

std::optional<long> parse_setting(const KnownSetting& known, const char* text) {
    using Type = KnownSetting::Type;
    if (known.type == Type::level) {
        for (size_t level = 0; level < log_level_names.size(); ++level) {
            if (strcasecmp(text, log_level_names[level]) == 0) return level;
        }
        return std::nullopt;
    }
    if (known.type == Type::range) {
        long first = 0;
        long last = 0;
        char more = 0;
        // A colon parts them in iptables and in MPICH's own setting.
        const bool is_range = std::sscanf(text, "%6ld%*1[-:]%6ld %c", &first, &last, &more) == 2;
        const bool is_taken = is_range && known.lowest <= first && first <= last && last <= known.highest;
        return is_taken ? std::optional{first << 16 | last} : std::nullopt;
    }
    char* end = nullptr;
    const long value = std::strtol(text, &end, 0);
    const bool is_number = end != text && end[std::strspn(end, " \t\r\n")] == '\0';
    const bool is_taken = is_number && value >= known.lowest && value <= known.highest &&
                          (known.type != Type::power_of_two || (value & (value - 1)) == 0);
    return is_taken ? std::optional{value} : std::nullopt;
}

std::array<char, 64> describe_values(const KnownSetting& known) {
    std::array<char, 64> text{"silent, error, warn, info or debug"};
    if (known.type == KnownSetting::Type::level) return text;
    const char* kind = known.type == KnownSetting::Type::number ? "number" : "power of two";
    std::snprintf(text.data(), text.size(), "a %s from %ld to %ld",
                  known.type == KnownSetting::Type::range ? "range like 50000-50999," : kind, known.lowest,
                  known.highest);
    return text;
}

long setting(SettingName name, long fallback) {
    const char* text = text_setting(name);
    if (text == nullptr) return fallback;
    const auto value = parse_setting(name.known, text);
    if (!value) report_bad_setting(name, describe_values(name.known).data());
    return value.value_or(fallback);
}

void report_bad_setting(SettingName name, const char* expected) {
    const char* value = text_setting(name);
    if (value == nullptr || !is_first_report(name.known.name, value)) return;
    log(Level::warn, "ignoring %s=%s and using the default: expected %s", name.known.name, value, expected);
}

}  // namespace dat
