#include <boost/algorithm/string/join.hpp>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "dat/datctl/measure.h"
#include "dat/datctl/output.h"
#include "dat/datctl/sides.h"

namespace datctl {
namespace {

constexpr uint32_t large = 1U << 20;

Json try_operations(Client& client, FILE* table) {
    constexpr std::chrono::milliseconds each_figure{100};
    std::fprintf(table, "%-10s %-8s %16s %18s\n", "operation", "data", "8 B latency", "1 MiB bandwidth");
    Json results = Json::array();
    for (const Operation operation : operations) {
        for (const uint32_t size : {1U, 8U, 4097U, large}) client.verify(operation, size);
        const double latency = measure_latency(client, operation, 8, each_figure).median_us;
        const double bandwidth = measure_rate(client, operation, large, each_figure) * large / 1e6;
        std::fprintf(table, "%-10s %-8s %13.2f us %13.0f MB/s\n", name_of(operation), "correct", latency, bandwidth);
        results.push_back(
            {{"operation", name_of(operation)}, {"median_us", latency}, {"megabytes_per_second", bandwidth}});
    }
    return results;
}

}  // namespace

int ping(const Sides& sides, bool as_json) {
    ClientSide side{sides};
    FILE* table = as_json ? stderr : stdout;
    Json peers = Json::array();
    std::vector<std::string> failed;
    std::string first_error;
    for (const std::string& host : side.hosts()) {
        Json& peer = peers.emplace_back(Json{
            {"to", host}, {"qualifier", side.qualifier()}, {"ok", true}, {"error", ""}, {"results", Json::array()}});
        try {
            Client client = side.connect(host, large);
            std::fprintf(table, "%s is connected%s.\n", printable(sides.adapter).c_str(),
                         sides.to.empty() ? "" : printable(" to " + host).c_str());
            peer["results"] = try_operations(client, table);
        } catch (const Failure& failure) {
            print_error(failure.what());
            peer.update({{"ok", false}, {"error", failure.what()}});
            if (failed.empty()) first_error = failure.what();
            failed.push_back(host);
        }
    }
    if (!failed.empty() && peers.size() > 1)
        print_error(std::to_string(failed.size()) + " of " + counted(peers.size(), "host") +
                    " failed: " + boost::join(failed, ", "));
    if (as_json) {
        print_json({{"ok", failed.empty()},
                    {"error", first_error},
                    {"adapter", sides.adapter},
                    {"results", peers[0]["results"]},
                    {"peers", peers}});
    }
    return failed.empty() ? 0 : 1;
}

}  // namespace datctl
