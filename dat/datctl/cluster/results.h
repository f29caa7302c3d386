// What the coordinator has learnt of the ranks, and of their pairs.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace datctl::cluster {

struct Rank {
    enum class State { missing, present, failed, died, silent } state{};
    std::string cause;  ///< Unless it is present.
    std::string host;
    std::string address;  ///< Of its adapter.
    int pid{};

    [[nodiscard]] bool is_present() const { return state == State::present; }
    /// Like "node07 (10.1.0.7)". Ranks that have the same count as one host, so containers that share a name do not.
    [[nodiscard]] std::string place() const;
};

struct Pair {
    std::array<int, 2> ranks{};  ///< The first has dialled.
    enum class Fault { none, unreachable, wrong_data, slow } fault{};
    std::string cause;
    // The best so far, or 0. Each rate is that of the writes of one of the two ranks.
    double latency_us{};
    std::array<double, 2> megabytes_per_second{};

    [[nodiscard]] bool is_measured() const { return latency_us > 0; }
    [[nodiscard]] bool works() const { return fault == Fault::none || fault == Fault::slow; }
    [[nodiscard]] double lower_rate() const { return std::min(megabytes_per_second[0], megabytes_per_second[1]); }
};

/// The better of the middle two, where there are two. Both are 0 if nothing has been measured.
struct Medians {
    double latency_us{};
    double megabytes_per_second{};

    static Medians of(const std::vector<const Pair*>& pairs);
};

struct Results {
    std::vector<Rank> ranks;
    std::vector<Pair> pairs;
    bool is_sampled{};
    uint64_t rounds{};
    double connect_seconds{};

    [[nodiscard]] bool are_both_present(const Pair& pair) const {
        return ranks[pair.ranks[0]].is_present() && ranks[pair.ranks[1]].is_present();
    }
    [[nodiscard]] bool is_within_a_host(const Pair& pair) const {
        return ranks[pair.ranks[0]].place() == ranks[pair.ranks[1]].place();
    }
    [[nodiscard]] Medians medians(bool within_hosts) const;
    /// Judges anew which of the pairs that work are far slower than the median. Those within a host never are: they
    /// cross no link, and the cores that they happen to get can change their figures tenfold.
    void mark_slow_pairs();
};

const char* name_of(Rank::State state);
const char* name_of(Pair::Fault fault);
/// With three significant digits, or more before the point.
std::string rounded(double figure);

}  // namespace datctl::cluster
