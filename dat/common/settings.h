// Settings from the environment, which a set-uid program does not take. Any thread may read them.
#pragma once

#include <optional>

#include "dat/common/known_settings.h"

namespace dat {

/// A name that is not in the table does not compile. Each provider has a table of its own.
template <const auto& table>
struct NameIn {
    consteval NameIn(const char* name) : known{*find_setting(table, name)} {}
    const KnownSetting& known;
};

struct SettingName {
    consteval SettingName(const char* name) : known{*find_setting(known_settings, name)} {}
    template <const auto& table>
    constexpr SettingName(NameIn<table> name) : known{name.known} {}
    const KnownSetting& known;
};

/// Null where the variable is unset or empty.
const char* text_setting(SettingName name);

/// A bad value is reported, and gives `fallback`.
long setting(SettingName name, long fallback);

/// A decimal, octal or hexadecimal number, or the index of a level. A range gives its start times 65,536 plus its
/// end. Nothing if the setting does not take it.
std::optional<long> parse_setting(const KnownSetting& known, const char* text);
/// Like "a number from 0 to 7".
std::array<char, 64> describe_values(const KnownSetting& known);

/// Warns once for each variable and value.
void report_bad_setting(SettingName name, const char* expected);

}  // namespace dat
