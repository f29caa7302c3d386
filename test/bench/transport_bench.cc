// Latency, message rate and bandwidth between two pinned processes, through the public API.
// DAPL_TEST_ADAPTER names the adapter.
#include <benchmark/benchmark.h>

#include <cstdio>

#include "dat/datctl/client.h"
#include "dat/datctl/server.h"

namespace {

using datctl::Operation;

datctl::Client* client = nullptr;

void latency(benchmark::State& state, Operation operation) {
    const auto size = static_cast<uint32_t>(state.range(0));
    for ([[maybe_unused]] auto round : state) client->round_trip(operation, size);
    // A send's latency is half of its round trip.
    const double trips = static_cast<double>(state.iterations()) * (operation == Operation::send ? 2 : 1);
    state.counters["latency"] = {trips, benchmark::Counter::kIsRate | benchmark::Counter::kInvert};
}

void stream(benchmark::State& state, Operation operation) {
    const auto size = static_cast<uint32_t>(state.range(0));
    const int64_t batch = size > 4096 ? 256 : 16384;
    while (state.KeepRunningBatch(batch)) client->stream(operation, size, batch);
    state.SetItemsProcessed(state.iterations());
    state.SetBytesProcessed(state.iterations() * size);
}

BENCHMARK_CAPTURE(latency, send, Operation::send)->Arg(8)->Arg(4096)->UseRealTime();
BENCHMARK_CAPTURE(latency, write, Operation::write)->Arg(8)->UseRealTime();
BENCHMARK_CAPTURE(latency, read, Operation::read)->Arg(8)->UseRealTime();
BENCHMARK_CAPTURE(stream, send, Operation::send)->Arg(8)->Arg(1 << 20)->UseRealTime();
BENCHMARK_CAPTURE(stream, write, Operation::write)->Arg(1 << 20)->UseRealTime();
BENCHMARK_CAPTURE(stream, read, Operation::read)->Arg(1 << 20)->UseRealTime();

}  // namespace

int main(int count, char** arguments) try {
    benchmark::Initialize(&count, arguments);
    const char* chosen = std::getenv("DAPL_TEST_ADAPTER");
    const std::string adapter = chosen != nullptr ? chosen : "ofa-v2-shm";
    const datctl::ChildServer server{adapter, 1};
    datctl::pin_to(0);
    datctl::Client connected{adapter, server.location()};
    client = &connected;
    benchmark::RunSpecifiedBenchmarks();
    return 0;
} catch (const std::exception& failure) {
    std::fprintf(stderr, "transport-bench: %s\n", failure.what());
    return 1;
}
