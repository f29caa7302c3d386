#include "dat/datctl/cluster/results.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "dat/datctl/location.h"

namespace datctl::cluster {
namespace {

/// A link that has come up with one lane of its four is slower than this allows.
constexpr double slow_factor = 3;
/// The choice of cores, and their sleep states, can make a like factor, but not this much.
constexpr double least_extra_latency_us = 25;

}  // namespace

std::string Rank::place() const { return address.empty() || is_raw(address) ? host : host + " (" + address + ')'; }

Medians Medians::of(const std::vector<const Pair*>& pairs) {
    std::vector<double> latencies;
    std::vector<double> rates;
    for (const Pair* pair : pairs) {
        if (!pair->is_measured()) continue;
        latencies.push_back(pair->latency_us);
        rates.push_back(pair->lower_rate());
    }
    if (rates.empty()) return {};
    std::ranges::sort(latencies);
    std::ranges::sort(rates);
    return {latencies[(latencies.size() - 1) / 2], rates[rates.size() / 2]};
}

Medians Results::medians(bool within_hosts) const {
    std::vector<const Pair*> alike;
    for (const Pair& pair : pairs) {
        if (is_within_a_host(pair) == within_hosts) alike.push_back(&pair);
    }
    return Medians::of(alike);
}

void Results::mark_slow_pairs() {
    const Medians usual = medians(false);
    for (Pair& pair : pairs) {
        if (!pair.works() || !pair.is_measured() || is_within_a_host(pair)) continue;
        pair.cause.clear();
        if (pair.lower_rate() * slow_factor < usual.megabytes_per_second) {
            const int writer = pair.ranks[pair.megabytes_per_second[0] == pair.lower_rate() ? 0 : 1];
            pair.cause = "rank " + std::to_string(writer) + " writes " + rounded(pair.lower_rate()) +
                         " MB/s, and the median is " + rounded(usual.megabytes_per_second);
        } else if (pair.latency_us >
                   std::max(usual.latency_us * slow_factor, usual.latency_us + least_extra_latency_us)) {
            pair.cause =
                "the latency is " + rounded(pair.latency_us) + " us, and the median is " + rounded(usual.latency_us);
        }
        pair.fault = pair.cause.empty() ? Pair::Fault::none : Pair::Fault::slow;
    }
}

const char* name_of(Rank::State state) {
    return std::array{"missing", "present", "failed", "died", "silent"}.at(static_cast<size_t>(state));
}

const char* name_of(Pair::Fault fault) {
    return std::array{"", "unreachable", "wrong-data", "slow"}.at(static_cast<size_t>(fault));
}

std::string rounded(double figure) {
    const int decimals = (figure < 100 ? 1 : 0) + (figure < 10 ? 1 : 0);
    return (std::ostringstream{} << std::fixed << std::setprecision(decimals) << figure).str();
}

}  // namespace datctl::cluster
