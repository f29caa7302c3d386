// The cost of calls within one process, on the adapter that DAPL_TEST_ADAPTER names.
#include <benchmark/benchmark.h>
#include <malloc.h>
#include <unistd.h>

#include <ctime>

#include "test/support/node.h"
#include "test/support/process.h"

namespace test {
namespace {

void empty_dequeue(benchmark::State& state) {
    const Node node;
    DAT_EVENT event{};
    for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(dat_evd_dequeue(node.receives, &event));
}

/// A receive and a send of so many segments, and both completions, in one thread.
void message(benchmark::State& state) {
    Node client;
    Node server;
    connect(client, client.ep, server, server.ep);
    const auto count = static_cast<DAT_COUNT>(state.range(0));
    auto outgoing = client.buffer(32).pieces(count);
    auto incoming = server.buffer(32).pieces(count);
    DAT_EVENT event{};
    for ([[maybe_unused]] auto round : state) {
        must(dat_ep_post_recv(server.ep, count, incoming.data(), {}, plain));
        must(dat_ep_post_send(client.ep, count, outgoing.data(), {}, plain));
        for (DAT_EVD_HANDLE evd : {server.receives, client.requests}) {
            while (dat_evd_dequeue(evd, &event) != DAT_SUCCESS) {}
        }
    }
}

/// Makes so many objects and frees them again. Memory is the heap that they take.
template <class Make>
void make_many(benchmark::State& state, Make make, DAT_RETURN (*release)(DAT_HANDLE)) {
    // Both counts then work in memory that has been touched before.
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    std::vector<DAT_HANDLE> handles(state.range(0));
    size_t bytes = 0;
    for ([[maybe_unused]] auto round : state) {
        const bool is_first = bytes == 0;
        const size_t before = is_first ? mallinfo2().uordblks : 0;
        for (DAT_HANDLE& handle : handles) handle = make();
        if (is_first) bytes = mallinfo2().uordblks - before;
        for (DAT_HANDLE handle : handles) must(release(handle));
    }
    const auto count = static_cast<double>(handles.size());
    state.counters["bytes_each"] = static_cast<double>(bytes) / count;
    state.counters["seconds_each"] = {count,
                                      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void endpoints(benchmark::State& state) {
    const Node node;
    make_many(
        state, [&] { return node.make_ep(); }, dat_ep_free);
}

void regions(benchmark::State& state) {
    const Node node;
    std::vector<uint8_t> bytes(4096);
    const auto make = [&] {
        DAT_LMR_HANDLE lmr = nullptr;
        must(dat_lmr_create(node.ia, DAT_MEM_TYPE_VIRTUAL, {bytes.data()}, bytes.size(), node.pz, DAT_MEM_PRIV_ALL_FLAG,
                            DAT_VA_TYPE_VA, &lmr, nullptr, nullptr, nullptr, nullptr));
        return lmr;
    };
    make_many(state, make, dat_lmr_free);
}

/// An RDMA read into memory that is named by its remote key, among so many LMRs.
void read_to_rmr(benchmark::State& state) {
    Node client;
    Node server;
    connect(client, client.ep, server, server.ep);
    DAT_RMR_TRIPLET sink{};
    for (int64_t count = 0; count < state.range(0); ++count) sink = client.buffer(8).remote();
    const DAT_RMR_TRIPLET source = server.buffer(8).remote();
    DAT_EVENT event{};
    for ([[maybe_unused]] auto round : state) {
        must(dat_ep_post_rdma_read_to_rmr(client.ep, &sink, {}, &source, plain));
        while (dat_evd_dequeue(client.requests, &event) != DAT_SUCCESS) {}
    }
    state.counters["seconds_each"] = {1, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

/// The first open of a process, which loads the provider.
void first_open(benchmark::State& state) {
    for ([[maybe_unused]] auto round : state) const Node node;
}

/// So many connected EPs on one adapter, each of which has passed a message. It gives the resident memory of each, and
/// the share of a processor that the process uses while they idle.
void idle_connections(benchmark::State& state) {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    Node client;
    Node server;
    const DAT_LMR_TRIPLET outbox = client.buffer(8).local();
    const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
    const long before = memory_figure("VmRSS");
    for (int64_t count = 0; count < state.range(0); count += 2) {
        const std::array eps{client.make_ep(), server.make_ep()};
        connect(client, eps[0], server, eps[1]);
        must(receive(eps[1], inbox));
        must(send(eps[0], outbox));
        for (DAT_EVD_HANDLE evd : {server.receives, client.requests}) expect_success(evd);
    }
    state.counters["KiB_each"] =
        static_cast<double>(memory_figure("VmRSS") - before) / static_cast<double>(state.range(0));

    constexpr unsigned seconds = 30;  // So it takes in several rounds of keepalives.
    const std::clock_t start = std::clock();
    for ([[maybe_unused]] auto round : state) sleep(seconds);
    state.counters["percent_busy"] = 100.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / seconds;
}

BENCHMARK(first_open)->Iterations(1)->Unit(benchmark::kMillisecond);
BENCHMARK(idle_connections)->Arg(10'000)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK(read_to_rmr)->Arg(100)->Arg(100'000);
BENCHMARK(empty_dequeue);
BENCHMARK(message)->Arg(1)->Arg(8)->Arg(16);
BENCHMARK(endpoints)->Arg(1000)->Arg(10'000);
BENCHMARK(regions)->Arg(1000)->Arg(10'000);

}  // namespace
}  // namespace test

BENCHMARK_MAIN();
