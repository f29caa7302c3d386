#include "dat/datctl/cluster/printing.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "dat/datctl/output.h"

namespace datctl::cluster {
namespace {

/// The JSON has them all.
constexpr size_t max_printed_blames = 20;

struct Host {
    std::vector<int> ranks;
    std::vector<const Pair*> pairs;  ///< Those with other hosts, unless it has none.
};

std::map<std::string, Host> hosts_of(const Results& results) {
    std::map<std::string, Host> hosts;
    for (int number = 0; const Rank& rank : results.ranks) {
        if (rank.state != Rank::State::missing) hosts[rank.place()].ranks.push_back(number);
        ++number;
    }
    for (const Pair& pair : results.pairs) {
        if (!results.is_within_a_host(pair)) hosts[results.ranks[pair.ranks[1]].place()].pairs.push_back(&pair);
        if (!results.is_within_a_host(pair) || hosts.size() == 1)
            hosts[results.ranks[pair.ranks[0]].place()].pairs.push_back(&pair);
    }
    return hosts;
}

std::string verdict_on(const std::string& host, const std::vector<Blame>& blames) {
    for (const Blame& blame : blames) {
        const bool is_of_all = blame.ranks.empty();
        if (is_of_all || std::ranges::count(blame.hosts, host) > 0)
            return coloured(blame.kind, Colour::red) + (blame.hosts.size() == 2 ? ", on a link" : "");
    }
    return coloured("fine", Colour::green);
}

Json json_of(const Medians& medians) {
    return {{"latency_us", medians.latency_us}, {"megabytes_per_second", medians.megabytes_per_second}};
}

}  // namespace

void print_as_table(const std::string& adapter, const Results& results, const std::vector<Blame>& blames) {
    const std::map<std::string, Host> hosts = hosts_of(results);
    std::cout << printable(adapter) << ": " << counted(results.ranks.size(), "rank") << " on "
              << counted(hosts.size(), "host") << ", " << (results.is_sampled ? "a sample of " : "")
              << counted(results.pairs.size(), "pair") << ". Connecting took " << rounded(results.connect_seconds)
              << " s, and then came " << counted(results.rounds, "round") << ".\n";
    std::vector<std::vector<std::string>> rows{{"HOST", "RANKS", "PAIRS", "MEDIAN us", "MEDIAN MB/s", "VERDICT"}};
    std::vector<const std::pair<const std::string, Host>*> by_rank;
    by_rank.reserve(hosts.size());
    for (const auto& each : hosts) by_rank.push_back(&each);
    std::ranges::sort(by_rank, {}, [](const auto* each) { return each->second.ranks[0]; });
    for (const auto* each : by_rank) {
        const auto& [place, host] = *each;
        const Medians medians = Medians::of(host.pairs);
        const auto figure = [](double value) { return value > 0 ? rounded(value) : ""; };
        rows.push_back({place, shortened(as_ranges(host.ranks)), std::to_string(host.pairs.size()),
                        figure(medians.latency_us), figure(medians.megabytes_per_second), verdict_on(place, blames)});
    }
    print_table(rows);
    for (size_t index = 0; index < std::min(blames.size(), max_printed_blames); ++index)
        std::cout << coloured(blames[index].kind, Colour::red) << ": "
                  << printable(blames[index].subject() + ": " + blames[index].cause) << '\n';
    if (blames.size() > max_printed_blames)
        std::cout << "and " << blames.size() - max_printed_blames << " more (--json has them)\n";
    if (blames.empty())
        std::cout << coloured(
                         "Every pair has connected and moved the right data, and no link is far slower than the rest.",
                         Colour::green)
                  << '\n';
}

void print_as_json(const std::string& adapter, const Results& results, const std::vector<Blame>& blames) {
    Json whole{{"ok", blames.empty()},
               {"adapter", adapter},
               {"size", results.ranks.size()},
               {"sampled", results.is_sampled},
               {"rounds", results.rounds},
               {"connect_seconds", results.connect_seconds},
               {"median_between_hosts", json_of(results.medians(false))},
               {"median_within_hosts", json_of(results.medians(true))},
               {"findings", Json::array()},
               {"ranks", Json::array()},
               {"pairs", Json::array()}};
    for (const Blame& each : blames)
        whole["findings"].push_back(
            {{"kind", each.kind}, {"hosts", each.hosts}, {"ranks", each.ranks}, {"cause", each.cause}});
    for (int number = 0; const Rank& each : results.ranks)
        whole["ranks"].push_back({{"rank", number++},
                                  {"host", each.host},
                                  {"address", each.address},
                                  {"pid", each.pid},
                                  {"state", name_of(each.state)},
                                  {"cause", each.cause}});
    for (const Pair& each : results.pairs) {
        whole["pairs"].push_back({{"ranks", each.ranks},
                                  {"fault", name_of(each.fault)},
                                  {"cause", each.cause},
                                  {"latency_us", each.latency_us},
                                  {"megabytes_per_second", each.megabytes_per_second}});
    }
    print_json(std::move(whole));
}

}  // namespace datctl::cluster
