#include "dat/datctl/cluster/coordinator.h"

#include <numeric>
#include <random>
#include <set>

#include "dat/datctl/cluster/links.h"

namespace datctl::cluster {
namespace {

/// A pair may have been slow only because its host was busy. So it gets so many more tries, and its best one counts.
constexpr int retests = 3;
constexpr double seconds_for_a_retest = 0.075;

/// The circle method of a tournament: `seats` is even, and the last seat stays where it is.
int partner_of(int rank, int round, int seats) {
    if (rank == seats - 1) return round;
    return rank == round ? seats - 1 : (2 * round - rank + seats - 1) % (seats - 1);
}

void note_answer(Pair& pair, size_t side, const Json& answer) {
    if (answer.contains("cause")) {
        // The peer of a rank that has found wrong data sees only a disconnect.
        const bool is_wrong_data = answer.value("wrong_data", false);
        if (!pair.works() && !is_wrong_data) return;
        pair.fault = is_wrong_data ? Pair::Fault::wrong_data : Pair::Fault::unreachable;
        pair.cause = answer.value("cause", "");
        return;
    }
    const double latency = answer.value("latency_us", 0.0);
    pair.latency_us = pair.is_measured() ? std::min(pair.latency_us, latency) : latency;
    pair.megabytes_per_second[side] =
        std::max(pair.megabytes_per_second[side], answer.value("megabytes_per_second", 0.0));
}

}  // namespace

const Results& Coordinator::run() {
    roster_.gather();
    const std::vector<Round> rounds = schedule();
    connect();
    const auto end = after(plan_.duration);
    for (const Round& round : rounds) play(round);
    const auto any_works = [&] {
        return std::ranges::any_of(results_.pairs, [&](const Pair& each) { return can_play(each); });
    };
    for (size_t next = 0; Clock::now() < end && any_works(); ++next) play(rounds[next % rounds.size()]);
    retest_slow_pairs();
    return results_;
}

std::vector<Coordinator::Round> Coordinator::schedule() {
    const int size = static_cast<int>(results_.ranks.size());
    const int seats = size + size % 2;
    std::vector<int> chosen(seats - 1);
    std::iota(chosen.begin(), chosen.end(), 0);
    results_.is_sampled = std::ssize(chosen) > max_peers;
    std::ranges::shuffle(chosen, std::minstd_rand{std::random_device{}()});
    chosen.resize(std::min<size_t>(chosen.size(), max_peers));

    std::vector<Round> rounds;
    for (const int number : chosen) {
        Round& round = rounds.emplace_back();
        for (int low = 0; low < size; ++low) {
            const int high = partner_of(low, number, seats);
            if (high < low || high == size) continue;
            // Each rank dials about half of its peers, so that a firewall shows on any host.
            Pair pair;
            pair.ranks = (low + high) % 2 == 1 ? std::array{low, high} : std::array{high, low};
            if (!results_.are_both_present(pair)) continue;
            round.push_back(results_.pairs.size());
            results_.pairs.push_back(pair);
        }
    }
    return rounds;
}

void Coordinator::connect() {
    const uint32_t job = std::random_device{}();
    std::map<int, std::vector<std::pair<int, bool>>> peers;
    for (const Pair& pair : results_.pairs) {
        for (const size_t side : {0, 1}) peers[pair.ranks[side]].emplace_back(pair.ranks[1 - side], side == 0);
    }
    const auto start = Clock::now();
    for (const auto& [rank, own_peers] : peers) {
        Json order{{"do", "connect"}, {"rank", rank}, {"job", job}, {"timeout", plan_.timeout}};
        for (const auto& [peer, dials] : own_peers)
            order["peers"].push_back({{"rank", peer}, {"card", roster_.card_of(peer)}, {"dials", dials}});
        roster_.order(rank, order);
    }
    std::map<int, Json> answers = roster_.collect_answers();
    results_.connect_seconds = Seconds{Clock::now() - start}.count();

    for (Pair& pair : results_.pairs) {
        // The side that has dialled knows more, and so comes first.
        for (const size_t side : {0, 1}) {
            const Json& cause = answers[pair.ranks[side]]["failures"][std::to_string(pair.ranks[1 - side])];
            if (cause.is_string()) note_answer(pair, side, {{"cause", cause}});
        }
    }
}

void Coordinator::play(const Round& round, double seconds) {
    Round played;
    std::ranges::copy_if(round, std::back_inserter(played),
                         [&](size_t index) { return can_play(results_.pairs[index]); });
    if (played.empty()) return;
    for (const size_t index : played) {
        const std::array<int, 2>& ranks = results_.pairs[index].ranks;
        for (const size_t side : {0, 1})
            roster_.order(
                ranks[side],
                {{"do", "test"}, {"peer", ranks[1 - side]}, {"timeout", plan_.timeout}, {"seconds", seconds}});
    }
    const std::map<int, Json> answers = roster_.collect_answers();
    ++results_.rounds;
    for (const size_t index : played) {
        Pair& pair = results_.pairs[index];
        if (!results_.are_both_present(pair)) continue;
        for (const size_t side : {0, 1}) note_answer(pair, side, answers.at(pair.ranks[side]));
    }
}

void Coordinator::retest_slow_pairs() {
    for (int pass = 0; pass < retests; ++pass) {
        results_.mark_slow_pairs();
        // In these rounds, no two pairs share a host.
        std::vector<std::pair<Round, std::set<std::string>>> rounds;
        for (size_t index = 0; index < results_.pairs.size() && rounds.size() <= max_peers; ++index) {
            const Pair& pair = results_.pairs[index];
            if (pair.fault != Pair::Fault::slow) continue;
            const std::array hosts{results_.ranks[pair.ranks[0]].host, results_.ranks[pair.ranks[1]].host};
            auto free = std::ranges::find_if(rounds, [&](const auto& each) {
                return !each.second.contains(hosts[0]) && !each.second.contains(hosts[1]);
            });
            if (free == rounds.end()) free = rounds.emplace(free);
            free->first.push_back(index);
            free->second.insert(hosts.begin(), hosts.end());
        }
        for (const auto& [round, hosts] : rounds) play(round, seconds_for_a_retest);
    }
    results_.mark_slow_pairs();
}

}  // namespace datctl::cluster
