// The settings of every provider, for `datctl check`.
#pragma once

#include "providers/ofi/settings.h"
#include "providers/openib/settings.h"
#include "providers/shm/settings.h"

namespace dapl {

inline constexpr std::array<std::span<const dat::KnownSetting>, 3> provider_settings{
    openib::known_settings, shm::known_settings, ofi::known_settings};

}  // namespace dapl
