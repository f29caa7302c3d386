// Leads all ranks through a test. It runs beside the rank that has the rendezvous.
#pragma once

#include "dat/datctl/cluster/roster.h"

namespace datctl::cluster {

class Coordinator {
public:
    Coordinator(const ClusterPlan& plan, std::unique_ptr<OwnedDescriptor> listener)
        : plan_{plan}, roster_{plan, std::move(listener), results_.ranks} {}

    /// Every wait in it has a deadline.
    const Results& run();
    /// Lets the ranks go.
    void end(bool is_well) { roster_.dismiss(is_well); }

private:
    /// The indexes of pairs that share no rank.
    using Round = std::vector<size_t>;

    [[nodiscard]] bool can_play(const Pair& pair) const { return pair.works() && results_.are_both_present(pair); }
    /// Makes the pairs.
    std::vector<Round> schedule();
    void connect();
    /// Each figure is measured for that many seconds.
    void play(const Round& round, double seconds = 0.025);
    void retest_slow_pairs();

    const ClusterPlan& plan_;
    Results results_;
    Roster roster_;
};

}  // namespace datctl::cluster
