// Whom datctl cluster blames, for results that are made up.
#include <gtest/gtest.h>

#include <functional>

#include "dat/datctl/cluster/verdict.h"

namespace test {
namespace {

using namespace datctl::cluster;

/// Every pair of a job, with the ranks in blocks. `spoil(pair, hosts)` may change each.
std::vector<std::string> blames_for(int hosts, int ranks_on_each,
                                    const std::function<void(Pair&, std::array<int, 2>)>& spoil) {
    Results results;
    for (int rank = 0; rank < hosts * ranks_on_each; ++rank) {
        results.ranks.push_back({Rank::State::present, "", "node" + std::to_string(rank / ranks_on_each), "", 0});
        for (int other = 0; other < rank; ++other) {
            const std::array places{other / ranks_on_each, rank / ranks_on_each};
            const double rate = places[0] == places[1] ? 20000 : 1000;
            spoil(results.pairs.emplace_back(Pair{{other, rank}, Pair::Fault::none, "", 2, {rate, rate}}), places);
        }
    }
    results.mark_slow_pairs();
    std::vector<std::string> blames;
    for (const Blame& each : find_the_guilty(results)) blames.push_back(each.kind + ": " + each.subject());
    return blames;
}

using Blames = std::vector<std::string>;

TEST(Verdict, PairsBetweenHostsAreNotSlowBesideThoseWithinOne) {
    EXPECT_EQ(blames_for(2, 16, [](Pair& pair, auto) { pair.megabytes_per_second[0] /= pair.ranks[0] == 3 ? 2 : 1; }),
              Blames{});
}

TEST(Verdict, PairWithinAHostIsJudgedOnItsDataAndNotOnItsSpeed) {
    const auto on_unlucky_cores = [](Pair& pair, auto) {
        if (pair.ranks == std::array{0, 1}) pair.megabytes_per_second = {45, 35};
        if (pair.ranks == std::array{2, 3}) pair.latency_us = 900;
    };
    EXPECT_EQ(blames_for(1, 4, on_unlucky_cores), Blames{});
    EXPECT_EQ(blames_for(3, 4, on_unlucky_cores), Blames{});
    const auto spoil = [](Pair& pair, auto) {
        if (pair.ranks == std::array{0, 1}) pair.fault = Pair::Fault::wrong_data;
    };
    EXPECT_EQ(blames_for(3, 4, spoil).size(), 1U);
}

TEST(Verdict, HostIsBlamedOnceWithAllOfItsRanks) {
    const auto slow_to_send = [](Pair& pair, std::array<int, 2> hosts) {
        for (const size_t side : {0, 1})
            pair.megabytes_per_second[side] /= hosts[side] == 2 && hosts[1 - side] != 2 ? 4 : 1;
    };
    EXPECT_EQ(blames_for(5, 8, slow_to_send), Blames{"slow: node2, ranks 16-23"});
}

TEST(Verdict, TwoHostsAreEachBlamedForTheirOwnFault) {
    const auto spoil = [](Pair& pair, std::array<int, 2> hosts) {
        if (hosts[0] == 1 || hosts[1] == 1) pair.fault = Pair::Fault::wrong_data;
        if (hosts[0] == 6 || hosts[1] == 6) pair.latency_us = 50;
    };
    EXPECT_EQ(blames_for(8, 1, spoil), (Blames{"wrong-data: node1, rank 1", "slow: node6, rank 6"}));
}

TEST(Verdict, OfTwoHostsThatCannotReachEachOtherNeitherIsBlamed) {
    const auto cut = [](Pair& pair, std::array<int, 2> hosts) {
        pair.fault = hosts[0] != hosts[1] ? Pair::Fault::unreachable : Pair::Fault::none;
    };
    EXPECT_EQ(blames_for(2, 4, cut), Blames{"unreachable: the link between node0 and node1, ranks 0-7"});
    EXPECT_EQ(blames_for(5, 1, cut), Blames{"unreachable: the whole job"});
}

}  // namespace
}  // namespace test
