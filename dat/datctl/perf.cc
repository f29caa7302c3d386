#include <cstdio>
#include <nlohmann/json.hpp>

#include "dat/datctl/figures.h"
#include "dat/datctl/files.h"
#include "dat/datctl/output.h"
#include "dat/datctl/sides.h"

namespace datctl {
namespace {

std::vector<Figure> measure(Client& client, const PerfPlan& plan, FILE* progress) {
    std::fprintf(progress, "%-10s %10s %12s %12s %12s %14s\n", "operation", "bytes", "median us", "99% us", "MB/s",
                 "messages/s");
    std::vector<Figure> figures;
    const std::chrono::duration<double> each{plan.seconds};
    for (const Operation operation : operations) {
        if (std::count(plan.operations.begin(), plan.operations.end(), name_of(operation)) == 0) continue;
        for (const uint32_t size : plan.sizes) {
            client.verify(operation, size);
            const Figure figure{operation, size, measure_latency(client, operation, size, each),
                                measure_rate(client, operation, size, each)};
            std::fprintf(progress, "%-10s %10u %12.2f %12.2f %12.1f %14.0f\n", name_of(operation), size,
                         figure.latency.median_us, figure.latency.p99_us, figure.megabytes_a_second(), figure.rate);
            std::fflush(progress);
            figures.push_back(figure);
        }
    }
    return figures;
}

}  // namespace

int perf(const Sides& sides, const PerfPlan& plan, bool as_json) {
    for (const std::string& file : {plan.csv, plan.svg}) {
        if (!file.empty()) check_writable(file);
    }
    ClientSide side{sides};
    Client client = side.connect(side.hosts()[0], std::ranges::max(plan.sizes));
    const std::vector<Figure> figures = measure(client, plan, as_json ? stderr : stdout);
    if (!plan.csv.empty()) replace_file(plan.csv, as_csv(sides.adapter, figures));
    if (!plan.svg.empty()) replace_file(plan.svg, as_svg(sides.adapter, figures));
    Json results = Json::array();
    for (const Figure& each : figures) {
        results.push_back({{"operation", name_of(each.operation)},
                           {"bytes", each.size},
                           {"median_us", each.latency.median_us},
                           {"p99_us", each.latency.p99_us},
                           {"megabytes_per_second", each.megabytes_a_second()},
                           {"messages_per_second", each.rate}});
    }
    if (as_json) print_json({{"ok", true}, {"adapter", sides.adapter}, {"results", results}});
    return 0;
}

}  // namespace datctl
