// The environment variables that the registry and the core read, and the values that each takes.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace dat {

inline constexpr std::array log_level_names{"silent", "error", "warn", "info", "debug"};

struct KnownSetting {
    enum class Type { number, power_of_two, level, range, text, ignored };

    const char* name;
    Type type;
    long lowest{};
    long highest{};
};

inline constexpr auto known_settings = [] {
    using enum KnownSetting::Type;
    return std::to_array<KnownSetting>({
        {"DAT_OVERRIDE", text},
        {"DAPL_FALLBACK", text},
        {"DAPL_LOG", level},
        {"DAPL_DBG_TYPE", number, 0, UINT32_MAX},
        {"DAT_DBG_TYPE", number, 0, UINT32_MAX},
        {"DAPL_DBG_DEST", number, 0, 3},
        {"DAT_DBG_DEST", number, 0, 3},
        {"DAPL_REPORT_LEAKS", number, 0, 1},
        {"DAPL_PENDING_WARNING_S", number, 0, 86400},
        {"DAPL_INSPECT", number, 0, 1},
        {"DAPL_CR_BACKLOG", number, 1, 1 << 20},
        {"DAPL_PORT_RANGE", range, 1024, UINT16_MAX},
        {"DAPL_SHARED_OPENS", number, 0, 1},
        {"DAPL_LEGACY_EVENTS", number, 0, 1},
        {"DAPL_DBG_LEVEL", ignored},
        {"DAPL_DBG_SYS_MEM", ignored},
        {"DAT_DBG_LEVEL", ignored},
    });
}();

/// Null for a name that is not one of them.
constexpr const KnownSetting* find_setting(std::span<const KnownSetting> table, std::string_view name) {
    for (const KnownSetting& each : table) {
        if (name == each.name) return &each;
    }
    return nullptr;
}

}  // namespace dat
