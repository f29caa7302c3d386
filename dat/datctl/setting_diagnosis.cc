// Environment variables that are misspelt, or have a value that cannot be used.
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <numeric>

#include "dat/common/settings.h"
#include "dat/datctl/diagnosis.h"
#include "providers/settings.h"

namespace datctl {
namespace {

/// How many letters must be added, removed or changed.
size_t distance(std::string_view one, std::string_view other) {
    std::vector<size_t> row(other.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : one) {
        size_t diagonal = row[0]++;
        for (size_t at = 0; at < other.size(); ++at)
            diagonal = std::exchange(
                row[at + 1], std::min({row[at] + 1, row[at + 1] + 1, diagonal + (letter == other[at] ? 0 : 1)}));
    }
    return row.back();
}

Problem unknown(std::span<const dat::KnownSetting> settings, const std::string& name, const std::string& in_capitals) {
    constexpr size_t max_slips = 3;
    const auto slips = [&](const dat::KnownSetting& each) { return distance(in_capitals, each.name); };
    const auto& nearest = *std::min_element(settings.begin(), settings.end(), [&](const auto& one, const auto& other) {
        return slips(one) < slips(other);
    });
    return {"unknown-setting", name + " is not a setting",
            slips(nearest) <= max_slips ? std::string{"did you mean "} + nearest.name + '?'
                                        : "unset it; man 7 dapl lists every setting"};
}

}  // namespace

std::vector<dat::KnownSetting> all_settings() {
    std::vector<dat::KnownSetting> settings{dat::known_settings.begin(), dat::known_settings.end()};
    for (const auto table : dapl::provider_settings) settings.insert(settings.end(), table.begin(), table.end());
    return settings;
}

std::vector<Problem> diagnose_settings() {
    using Type = dat::KnownSetting::Type;
    const std::vector<dat::KnownSetting> settings = all_settings();
    std::vector<Problem> problems;
    for (char** each = environ; *each != nullptr; ++each) {
        const std::string whole = *each;
        const std::string name = whole.substr(0, whole.find('='));
        const std::string value = whole.substr(std::min(name.size() + 1, whole.size()));
        const std::string in_capitals = boost::to_upper_copy(name);
        if (!in_capitals.starts_with("DAPL_") && !in_capitals.starts_with("DAT_")) continue;

        const dat::KnownSetting* known = dat::find_setting(settings, name);
        if (known == nullptr) {
            problems.push_back(unknown(settings, name, in_capitals));
        } else if (known->type == Type::ignored) {
            problems.push_back({"ignored-setting", name + " tunes the old stack, and has no effect", "unset it", true});
        } else if (known->type != Type::text && !value.empty() && !dat::parse_setting(*known, value.c_str())) {
            problems.push_back({"bad-setting", whole + " cannot be used, so its default is",
                                std::string{"set it to "} + dat::describe_values(*known).data()});
        }
    }
    return problems;
}

}  // namespace datctl
