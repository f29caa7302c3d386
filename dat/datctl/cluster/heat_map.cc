#include <algorithm>
#include <cmath>

#include "dat/datctl/cluster/printing.h"
#include "dat/datctl/svg.h"

namespace datctl::cluster {
namespace {

constexpr const char* failed_colour = "#D55E00";
constexpr const char* untested_colour = "#cccccc";
constexpr double label_height = 14;

/// From white to blue, as `share` goes from 0 to 1. It is told from orange without seeing red or green.
std::string shade_of(double share) {
    const auto mix = [&](int light, int dark) {
        return std::to_string(std::lround(light + (dark - light) * std::clamp(share, 0.0, 1.0)));
    };
    return "rgb(" + mix(247, 8) + ',' + mix(251, 69) + ',' + mix(255, 148) + ')';
}

std::string label_of(const Results& results, int rank) { return std::to_string(rank) + ' ' + results.ranks[rank].host; }

}  // namespace

std::string as_heat_map(const std::string& adapter, const Results& results) {
    const auto size = static_cast<int>(results.ranks.size());
    size_t longest = 0;
    for (int rank = 0; rank < size; ++rank) longest = std::max(longest, label_of(results, rank).size());
    const double left = 20 + 8.0 * static_cast<double>(longest);
    const double top = left + 60;
    const double side = std::clamp(896.0 / size, 2.0, 32.0);
    const double between = results.medians(false).megabytes_per_second;
    // Pairs within a host would otherwise take the whole scale.
    const double darkest = 1.25 * (between > 0 ? between : results.medians(true).megabytes_per_second);

    Svg svg{std::max(left + size * side + 20, 640.0), top + size * side + 20};
    svg.text(10, 22, "start",
             "datctl cluster " + adapter + ": what the rank of each row writes to that of each column");
    double x = 10;
    for (const auto& [colour, meaning] :
         {std::pair<std::string, std::string>{shade_of(0.1), rounded(darkest / 10) + " MB/s"},
          {shade_of(0.5), rounded(darkest / 2) + " MB/s"},
          {shade_of(1), rounded(darkest) + " or more"},
          {failed_colour, "failed"},
          {untested_colour, "a rank has gone"}}) {
        svg.square(x, 34, label_height, colour, meaning);
        svg.text(x + 20, 46, "start", meaning);
        x += 122;
    }
    for (int rank = 0; rank < size; rank += static_cast<int>(std::ceil(label_height / side))) {
        const double middle = (rank + 0.5) * side + 4;
        svg.text(left - 6, top + middle, "end", label_of(results, rank));
        svg.text(left + middle, top - 6, "start", label_of(results, rank), -90);
    }
    for (const Pair& pair : results.pairs) {
        for (const size_t writer : {0, 1}) {
            const int from = pair.ranks[writer];
            const int to = pair.ranks[1 - writer];
            const double rate = pair.megabytes_per_second[writer];
            std::string colour = results.are_both_present(pair) ? shade_of(rate / darkest) : untested_colour;
            if (!pair.works()) colour = failed_colour;
            const std::string outcome =
                pair.works() ? rounded(rate) + " MB/s, " + rounded(pair.latency_us) + " us" : name_of(pair.fault);
            svg.square(left + to * side, top + from * side, side, colour,
                       label_of(results, from) + " to " + label_of(results, to) + ": " + outcome);
        }
    }
    return svg.finish();
}

}  // namespace datctl::cluster
