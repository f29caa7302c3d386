// datctl cluster. Every process is a rank, and the first that can listen at the rendezvous also coordinates.
#include <sys/resource.h>

#include <charconv>
#include <future>
#include <iostream>

#include "dat/common/launch.h"
#include "dat/datctl/cluster/coordinator.h"
#include "dat/datctl/cluster/printing.h"
#include "dat/datctl/failure.h"

namespace datctl {
namespace cluster {
namespace {

std::optional<int> number_from_launcher(const char* what, std::string_view text) {
    if (text.empty()) return std::nullopt;
    int number = 0;
    const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
    if (problem == std::errc{} && end == text.end()) return number;
    throw Failure{"the launcher gives the " + std::string{what} + " as \"" + std::string{text} + "\": use --" + what};
}

void complete(ClusterPlan& plan) {
    const dat::Launch launch = dat::read_launch(std::getenv);
    const std::optional<int> launched = number_from_launcher("size", launch.size);
    // A rank of another size is that of some job around this one.
    if (!plan.rank && (!plan.size || !launched || plan.size == launched))
        plan.rank = number_from_launcher("rank", launch.rank);
    if (!plan.size) plan.size = launched;
    if (!plan.size)
        throw Failure{"no launcher says how many ranks there are: start it with srun or mpiexec, or give --size"};
    if (*plan.size < 2 || *plan.size > ClusterPlan::max_size)
        throw Failure{"a test needs from 2 to " + std::to_string(ClusterPlan::max_size) + " ranks, and this job has " +
                      std::to_string(*plan.size)};
    if (plan.rank && (*plan.rank < 0 || *plan.rank >= *plan.size))
        throw Failure{"rank " + std::to_string(*plan.rank) + " is not one of " + std::to_string(*plan.size) +
                      ", which count from 0"};
}

/// The coordinator has a socket to each rank, beside those of its own adapter.
void make_room_for_sockets(int size) {
    const rlim_t needed = size + 256;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max(limit.rlim_cur, needed);
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        throw Failure{"the rank at the rendezvous needs " + std::to_string(needed) + " descriptors (raise ulimit -Hn)"};
}

bool coordinate(const ClusterPlan& plan, std::unique_ptr<OwnedDescriptor> listener, bool as_json) {
    Coordinator coordinator{plan, std::move(listener)};
    const Results& results = coordinator.run();
    const std::vector<Blame> blames = find_the_guilty(results);
    // All is written first, since a launcher ends the whole job when one rank exits with a failure.
    (as_json ? print_as_json : print_as_table)(plan.adapter, results, blames);
    std::cout.flush();
    if (!plan.svg.empty()) replace_file(plan.svg, as_heat_map(plan.adapter, results));
    coordinator.end(blames.empty());
    return blames.empty();
}

}  // namespace
}  // namespace cluster

int test_cluster(ClusterPlan plan, bool as_json) {
    cluster::complete(plan);
    const cluster::Rendezvous rendezvous{plan.rendezvous};
    std::unique_ptr<OwnedDescriptor> listener = rendezvous.listen();
    if (!listener) return cluster::be_rank(plan, rendezvous) ? 0 : 1;

    if (!plan.svg.empty()) check_writable(plan.svg);
    cluster::make_room_for_sockets(plan.size.value());
    // What becomes of this process's own rank is in the verdict, like any other's.
    const auto own_rank = std::async(std::launch::async, cluster::be_rank, std::cref(plan), std::cref(rendezvous));
    return cluster::coordinate(plan, std::move(listener), as_json) ? 0 : 1;
}

}  // namespace datctl
