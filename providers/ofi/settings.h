// The environment variables that ofi reads.
#pragma once

#include "dat/common/settings.h"

namespace dapl::ofi {

inline constexpr auto known_settings = [] {
    using enum dat::KnownSetting::Type;
    return std::to_array<dat::KnownSetting>({
        {"DAPL_OFI_TIMEOUT_MS", number, 0, INT32_MAX},
        {"DAPL_OFI_INTERFACE", text},
    });
}();
using SettingName = dat::NameIn<known_settings>;

inline long setting(SettingName name, long fallback) { return dat::setting(name, fallback); }

}  // namespace dapl::ofi
