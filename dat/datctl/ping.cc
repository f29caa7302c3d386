#include <cstdio>

#include "dat/datctl/measure.h"
#include "dat/datctl/sides.h"

namespace datctl {

int ping(const Sides& sides) {
    run_side(sides, "ping", [&](Client& client) {
        constexpr std::chrono::milliseconds each_figure{100};
        std::printf("%s is connected.\n%-10s %-8s %16s %18s\n", sides.adapter.c_str(), "operation", "data",
                    "8 B latency", "1 MiB bandwidth");
        for (const Operation operation : operations) {
            for (const uint32_t size : {1U, 8U, 4097U, Session::largest_message}) client.verify(operation, size);
            const Latency latency = measure_latency(client, operation, 8, each_figure);
            const double rate = measure_rate(client, operation, Session::largest_message, each_figure);
            std::printf("%-10s %-8s %13.2f us %13.0f MB/s\n", name_of(operation), "correct", latency.median_us,
                        rate * Session::largest_message / 1e6);
        }
    });
    return 0;
}

}  // namespace datctl
