// Finds what keeps DAT programs from working here, and what to do about each thing.
#pragma once

#include "dat/common/known_settings.h"
#include "dat/datctl/survey.h"

namespace datctl {

struct Problem {
    /// A short name that scripts can rely on, like "port-down".
    std::string kind;
    std::string cause;
    std::string fix;
    /// Files customarily list hardware that a machine lacks, which does no harm if something else opens.
    bool is_harmless{};
    std::vector<std::string> adapters{};
};

/// Adapters with the same problem share one.
std::vector<Problem> diagnose(const dat::ConfFile& file, const Machine& machine, const std::vector<Adapter>& adapters);

/// The same for the lines of one name. Only what keeps that adapter from working does harm.
std::vector<Problem> diagnose_one(const dat::ConfFile& file, const Machine& machine, const std::vector<Adapter>& lines);

/// Those of the registry, the core and every provider.
std::vector<dat::KnownSetting> all_settings();
/// The part of a diagnosis which is about environment variables.
std::vector<Problem> diagnose_settings();

}  // namespace datctl
