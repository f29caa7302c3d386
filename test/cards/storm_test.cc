// A job's start: every rank connects at once, while 5% of datagrams are lost and 2% of TCP connections are
// reset. A rank is a thread with an adapter of its own. Each case prints what one connection cost.
//
// scm holds a socket at each end of a connection, more than one process may have, so its ranks are spread
// over several. The test device carries no data between those.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <future>
#include <iomanip>
#include <numeric>

#include "test/cards/fixtures.h"
#include "test/cards/overload.h"

namespace test {
namespace {

constexpr int max_ranks = 256;
/// The waits between ucm's repeats double, and the unluckiest of many messages needs several.
constexpr DAT_TIMEOUT storm_patience = 150'000'000;

struct Shape {
    int ranks;
    /// If not 0, rank 0 gets this many requests from the others, and answers none until all have come.
    int requests_to_one;

    /// The ranks that `rank` connects to.
    [[nodiscard]] std::vector<int> targets_of(int rank) const {
        if (requests_to_one != 0) return std::vector(rank == 0 ? 0 : requests_to_one / (ranks - 1), 0);
        std::vector<int> targets(rank);
        std::iota(targets.begin(), targets.end(), 0);
        return targets;
    }
    [[nodiscard]] int requests_for(int rank) const {
        if (requests_to_one != 0) return rank == 0 ? requests_to_one : 0;
        return ranks - 1 - rank;
    }
    [[nodiscard]] int connections() const { return requests_to_one != 0 ? requests_to_one : ranks * (ranks - 1) / 2; }
};

/// In memory that all of a storm's processes share.
struct Board {
    std::array<Card, max_ranks> cards;
    pthread_barrier_t processes;
    std::atomic<long> heap_bytes;
    std::atomic<long> processor_ticks;
    std::atomic<long> milliseconds;
    std::atomic<int> resets;
    std::atomic<int> repeats;
};

class Rank {
public:
    Rank(const std::string& adapter, Shape shape, int number)
        : node_{adapter}, targets_{shape.targets_of(number)}, requests_{shape.requests_for(number)} {
        node_.arrivals = node_.make_evd(DAT_EVD_CR_FLAG, std::max(requests_, 1));
        node_.connections = node_.make_evd(DAT_EVD_CONNECTION_FLAG, requests_ + static_cast<int>(targets_.size()) + 1);
        attributes_ = node_.defaults();
    }

    Node& node() { return node_; }

    void connect(const Board& board, bool waits_for_all_requests) {
        for (const int target : targets_) start_connect(eps_.emplace_back(make_ep()), board.cards[target]);
        for (int count = 0; count < requests_; ++count) {
            const DAT_EVENT arrival = await(node_.arrivals, waits_for_all_requests && count == 0 ? requests_ : 1);
            must(dat_cr_accept(arrival.event_data.cr_arrival_event_data.cr_handle, make_ep(), 0, nullptr));
        }
        for (size_t count = 0; count < requests_ + targets_.size(); ++count) {
            const DAT_EVENT_NUMBER number = await(node_.connections, 1).event_number;
            require(number == DAT_CONNECTION_EVENT_ESTABLISHED, "event " + std::to_string(number) + " is ESTABLISHED");
        }
    }

    void check_paths(const std::function<bool(int)>& is_in_this_process) {
        const DAT_RMR_TRIPLET nowhere{};
        for (size_t index = 0; index < targets_.size(); ++index) {
            if (!is_in_this_process(targets_[index])) continue;
            must(dat_ep_post_rdma_write(eps_[index], 0, nullptr, {}, &nowhere, plain));
            expect_success(node_.requests);
        }
    }

private:
    [[nodiscard]] DAT_EP_HANDLE make_ep() const { return node_.make_ep(&attributes_); }

    static DAT_EVENT await(DAT_EVD_HANDLE evd, DAT_COUNT threshold) {
        DAT_EVENT event{};
        DAT_COUNT remaining = 0;
        must(dat_evd_wait(evd, storm_patience, threshold, &event, &remaining));
        return event;
    }

    Node node_;
    std::vector<int> targets_;
    int requests_;
    DAT_EP_ATTR attributes_{};
    std::vector<DAT_EP_HANDLE> eps_;
};

/// One process's share of the ranks.
void run_ranks(const std::string& adapter, Shape shape, const std::function<bool(int)>& is_own, Board& board) {
    device::set({.datagram_loss_percent = 5});
    overload::reset_interval = 50;
    std::list<Rank> ranks;
    for (int number = 0; number < shape.ranks; ++number) {
        if (is_own(number)) board.cards[number] = card_of(ranks.emplace_back(adapter, shape, number).node());
    }
    const auto heap = [] { return static_cast<long>(mallinfo2().uordblks + mallinfo2().hblkhd); };
    pthread_barrier_wait(&board.processes);

    board.heap_bytes -= heap();
    board.processor_ticks -= std::clock();
    const auto start = Clock::now();
    std::vector<std::future<void>> threads;
    threads.reserve(ranks.size());
    for (Rank& rank : ranks)
        threads.push_back(std::async(std::launch::async, [&] { rank.connect(board, shape.requests_to_one != 0); }));
    for (auto& thread : threads) thread.get();
    pthread_barrier_wait(&board.processes);
    board.milliseconds = (Clock::now() - start) / 1ms;
    board.processor_ticks += std::clock();
    board.heap_bytes += heap();
    board.resets += overload::resets;

    for (Rank& rank : ranks) {
        rank.check_paths(is_own);
        board.repeats += static_cast<int>(counter_of(rank.node(), DCNT_IA_CM_ERR_REQ_RETRY));
    }
    pthread_barrier_wait(&board.processes);
    ranks.clear();
    require(device::ledger().empty(), "nothing is left");
}

struct Storm : testing::TestWithParam<std::tuple<const char*, Shape>> {
    const Setting apart{"DAPL_SHARED_OPENS", "0"};  // Each rank has a device of its own.
};

TEST_P(Storm, ConnectsEveryRank) {
    const std::string adapter = std::get<0>(GetParam());
    const Shape shape = std::get<1>(GetParam());
    const int processes = adapter == "test-scm" ? 8 : 1;
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    const int needed = 16 * shape.ranks + (processes > 1 ? shape.requests_to_one + shape.connections() / 3 : 0);
    if (std::cmp_less(files.rlim_cur, needed)) GTEST_SKIP() << "it needs a hard ulimit -n of " << needed;

    auto& board =
        *new (mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Board{};
    pthread_barrierattr_t shared{};
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board.processes, &shared, processes);
    std::list<Child> children;
    for (int process = 0; process < processes; ++process) {
        children.emplace_back([&] {
            alarm(2 * storm_patience / 1'000'000);  // The others would wait for ever for one that has failed.
            run_ranks(
                adapter, shape, [&](int rank) { return rank % processes == process; }, board);
        });
    }
    for (Child& child : children) ASSERT_EQ(child.wait(), 0);

    EXPECT_GT(processes > 1 ? board.resets.load() : board.repeats.load(), 0) << "nothing went astray";
    const double count = shape.connections();
    std::cout << std::fixed << std::setprecision(0) << "storm on " << adapter << ": " << count << " connections of "
              << shape.ranks << " ranks in " << board.milliseconds << " ms; for each, "
              << 1e6 * static_cast<double>(board.processor_ticks) / CLOCKS_PER_SEC / count
              << " us of processor time and " << static_cast<double>(board.heap_bytes) / count << " bytes of heap\n";
    munmap(&board, sizeof board);
}

const auto managers = testing::Values("test-scm", "test-ucm");
INSTANTIATE_TEST_SUITE_P(Tenth, Storm, testing::Combine(managers, testing::Values(Shape{26, 0}, Shape{11, 1000})));
INSTANTIATE_TEST_SUITE_P(Full, Storm,
                         testing::Combine(managers, testing::Values(Shape{max_ranks, 0}, Shape{101, 10'000})));

}  // namespace
}  // namespace test
