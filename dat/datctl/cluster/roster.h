// Owns the coordinator's line to each rank, and knows which ranks are there. rank.h has the messages.
#pragma once

#include <list>
#include <map>
#include <set>

#include "dat/datctl/cluster/rank.h"
#include "dat/datctl/cluster/results.h"

namespace datctl::cluster {

class Roster {
public:
    /// It keeps `ranks` up to date.
    Roster(const ClusterPlan& plan, std::unique_ptr<OwnedDescriptor> listener, std::vector<Rank>& ranks);

    /// Returns once all ranks have come, or the time for that is over.
    void gather();
    [[nodiscard]] const Json& card_of(int rank) const { return members_[rank].hello.at("card"); }
    void order(int rank, const Json& order);
    /// By rank. One that has had an order and gives no answer in time is no longer present.
    std::map<int, Json> collect_answers();
    void dismiss(bool is_well);

private:
    struct Member {
        std::unique_ptr<Line> line;
        Json hello = Json::object();
    };

    /// Waits for a moment at most, and takes in what has come.
    void listen(Clock::time_point deadline);
    void hear_from(int rank);
    void admit(Member newcomer);
    [[nodiscard]] std::string cause_for_refusal(const Json& hello) const;
    void seat(int rank, Member member);
    void lose(int rank, Rank::State state, const std::string& cause);

    const ClusterPlan& plan_;
    std::unique_ptr<OwnedDescriptor> listener_;
    std::vector<Rank>& ranks_;
    std::vector<Member> members_;
    std::list<std::unique_ptr<Line>> newcomers_;  ///< They have not said hello yet.
    std::vector<Member> unnumbered_;              ///< They get the ranks that are left.
    int arrivals_{};
    bool has_begun_{};
    std::set<int> owing_;
    std::map<int, Json> answers_;
    Clock::time_point next_heartbeat_;
};

}  // namespace datctl::cluster
