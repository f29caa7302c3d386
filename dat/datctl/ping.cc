#include <cstdio>
#include <nlohmann/json.hpp>

#include "dat/datctl/measure.h"
#include "dat/datctl/output.h"
#include "dat/datctl/sides.h"

namespace datctl {

int ping(const Sides& sides, bool as_json) {
    run_side(sides, "ping", [&](Client& client) {
        constexpr std::chrono::milliseconds each_figure{100};
        FILE* table = as_json ? stderr : stdout;
        std::fprintf(table, "%s is connected.\n%-10s %-8s %16s %18s\n", printable(sides.adapter).c_str(), "operation",
                     "data", "8 B latency", "1 MiB bandwidth");
        Json results = Json::array();
        for (const Operation operation : operations) {
            for (const uint32_t size : {1U, 8U, 4097U, Session::largest_message}) client.verify(operation, size);
            const double latency = measure_latency(client, operation, 8, each_figure).median_us;
            const double bandwidth =
                measure_rate(client, operation, Session::largest_message, each_figure) * Session::largest_message / 1e6;
            std::fprintf(table, "%-10s %-8s %13.2f us %13.0f MB/s\n", name_of(operation), "correct", latency,
                         bandwidth);
            results.push_back(
                {{"operation", name_of(operation)}, {"median_us", latency}, {"megabytes_per_second", bandwidth}});
        }
        if (as_json) print_json({{"adapter", sides.adapter}, {"results", results}});
    });
    return 0;
}

}  // namespace datctl
