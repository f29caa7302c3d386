// The environment variables that shm reads.
#pragma once

#include "dat/common/settings.h"

namespace dapl::shm {

inline constexpr auto known_settings = [] {
    using enum dat::KnownSetting::Type;
    return std::to_array<dat::KnownSetting>({
        {"DAPL_SHM_SINGLE_COPY", number, 0, 1},
        {"DAPL_SHM_PTRACER", number, 0, 1},
        {"DAPL_SHM_SPIN_US", number, 0, 1'000'000},
    });
}();
using SettingName = dat::NameIn<known_settings>;

inline long setting(SettingName name, long fallback) { return dat::setting(name, fallback); }

}  // namespace dapl::shm
