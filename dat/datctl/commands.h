// The commands of datctl. Each returns the program's exit status, or throws a Failure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace datctl {

/// Which side of a test this process is. With neither `serve` nor `to`, it is both.
struct Sides {
    static constexpr uint64_t default_qualifier = 7471;

    std::string adapter;
    bool serve{};
    bool once{};
    std::vector<std::string> to;
    uint64_t qualifier = default_qualifier;
    double timeout = 20;  ///< In seconds.
};

struct PerfPlan {
    std::vector<std::string> operations{"send", "write", "read"};
    std::vector<uint32_t> sizes{8, 64, 512, 4096, 32768, 262144, 1048576};
    double seconds = 0.2;
    std::string csv;
    std::string svg;
};

struct ShowPlan {
    int pid{};
    bool is_whole{};
    bool watches{};
    double interval = 1;
    uint64_t count{};  ///< 0 is until the process closes its adapters.
};

struct SelftestPlan {
    std::string adapter;
    std::string test;  ///< A filter of GoogleTest's, or empty for all.
    uint64_t seed = 1;
};

/// Times are in seconds.
struct ClusterPlan {
    static constexpr int max_size = 8192;

    std::string adapter;
    std::string rendezvous;
    std::optional<int> rank;  ///< These two are the launcher's, unless they are given.
    std::optional<int> size;
    double wait = 60;
    double timeout = 20;
    double duration{};
    std::string svg;
};

int selftest(const SelftestPlan& plan, bool as_json);
int test_cluster(ClusterPlan plan, bool as_json);
/// An empty name stands for one with the host's name in it, and "-" for standard output.
int report(std::string file);
int ps(bool as_json);
int show(const ShowPlan& plan, bool as_json);
int list(bool as_json);
int info(const std::string& name, bool as_json);
/// With no adapter, it judges all that dat.conf has.
int check_machine(const std::string& adapter, bool as_json);
/// With no destination it prints. An empty one is the file that the registry reads.
int conf(const std::optional<std::string>& destination);
/// For ping and perf, until SIGTERM or SIGINT, or for one client. It prints how to run `command` against it.
int serve(const Sides& sides, const char* command);
int ping(const Sides& sides, bool as_json);
int perf(const Sides& sides, const PerfPlan& plan, bool as_json);

}  // namespace datctl
