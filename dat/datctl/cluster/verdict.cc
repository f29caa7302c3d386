#include "dat/datctl/cluster/verdict.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace datctl::cluster {
namespace {

using Pairs = std::vector<const Pair*>;

/// The ranks of one host, or of one link, that have the same kind of trouble share a blame.
void add_blame(std::vector<Blame>& blames, const Blame& blame) {
    const auto same = std::ranges::find_if(
        blames, [&](const Blame& each) { return each.kind == blame.kind && each.hosts == blame.hosts; });
    if (same == blames.end()) return blames.push_back(blame);
    std::set<int> ranks{same->ranks.begin(), same->ranks.end()};
    ranks.insert(blame.ranks.begin(), blame.ranks.end());
    same->ranks = {ranks.begin(), ranks.end()};
}

std::string example(const Pair& pair) {
    return "ranks " + std::to_string(pair.ranks[0]) + " and " + std::to_string(pair.ranks[1]) + ": " + pair.cause;
}

/// A rank is guilty if a third or more of its pairs are bad: a blocked port spoils only the half in which it is
/// dialled. But if those pairs all lead to one other host, nothing tells the two hosts apart, and their link is.
bool is_guilty(int rank, const Pairs& bad, size_t pair_count, const Results& results) {
    std::set<std::string> places;
    for (const Pair* pair : bad) places.insert(results.ranks[pair->ranks[pair->ranks[0] == rank ? 1 : 0]].place());
    return bad.size() >= 2 && 3 * bad.size() >= pair_count &&
           (places.size() >= 2 || places.contains(results.ranks[rank].place()));
}

/// The rank with the most bad pairs is blamed first, and those pairs then count against nobody else.
void blame_for(Pair::Fault fault, const Results& results, std::vector<Blame>& blames) {
    std::vector<Pairs> bad(results.ranks.size());
    std::vector<size_t> pair_counts(results.ranks.size());
    size_t sound = 0;
    Pairs all_bad;
    for (const Pair& pair : results.pairs) {
        // A rank that has gone explains its own connections.
        if (!results.are_both_present(pair) && fault != Pair::Fault::wrong_data) continue;
        for (const int rank : pair.ranks) {
            ++pair_counts[rank];
            if (pair.fault == fault) bad[rank].push_back(&pair);
        }
        if (pair.fault == fault) all_bad.push_back(&pair);
        sound += pair.fault != fault ? 1 : 0;
    }
    if (sound == 0 && all_bad.size() > 1)
        return blames.push_back({name_of(fault), {}, {}, "every pair is, such as " + example(*all_bad[0])});

    std::vector<int> suspects(results.ranks.size());
    std::iota(suspects.begin(), suspects.end(), 0);
    std::ranges::stable_sort(suspects, std::ranges::greater{}, [&](int rank) { return bad[rank].size(); });
    for (const int rank : suspects) {
        if (!is_guilty(rank, bad[rank], pair_counts[rank], results)) continue;
        const Pairs own = bad[rank];
        add_blame(blames, {name_of(fault),
                           {results.ranks[rank].place()},
                           {rank},
                           "rank " + std::to_string(rank) + " has " + std::to_string(own.size()) + " bad pairs of " +
                               std::to_string(pair_counts[rank]) + ", such as " + example(*own[0])});
        for (const Pair* pair : own) {
            for (const int end : pair->ranks) std::erase(bad[end], pair);
        }
    }
    for (const Pair* pair : all_bad) {
        if (std::ranges::count(bad[pair->ranks[0]], pair) == 0) continue;
        const auto [low, high] = std::minmax(pair->ranks[0], pair->ranks[1]);
        const std::set places{results.ranks[low].place(), results.ranks[high].place()};
        add_blame(blames, {name_of(fault), {places.begin(), places.end()}, {low, high}, example(*pair)});
    }
}

}  // namespace

std::string as_ranges(const std::vector<int>& numbers) {
    std::string text;
    for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
        text += (first == 0 ? "" : ",") + std::to_string(numbers[first]) +
                (last == first ? "" : '-' + std::to_string(numbers[last]));
    }
    return text;
}

std::string Blame::subject() const {
    if (ranks.empty()) return "the whole job";
    std::string numbers = (ranks.size() == 1 ? "rank " : "ranks ") + as_ranges(ranks);
    if (hosts.empty()) return numbers;
    return (hosts.size() == 1 ? hosts[0] : "the link between " + hosts[0] + " and " + hosts[1]) + ", " + numbers;
}

std::vector<Blame> find_the_guilty(const Results& results) {
    std::vector<Blame> blames;
    for (int number = 0; const Rank& rank : results.ranks) {
        const bool is_known = rank.state != Rank::State::missing;
        if (!rank.is_present())
            add_blame(blames, {name_of(rank.state),
                               is_known ? std::vector{rank.place()} : std::vector<std::string>{},
                               {number},
                               rank.cause});
        ++number;
    }
    for (const auto fault : {Pair::Fault::wrong_data, Pair::Fault::unreachable, Pair::Fault::slow})
        blame_for(fault, results, blames);
    return blames;
}

}  // namespace datctl::cluster
