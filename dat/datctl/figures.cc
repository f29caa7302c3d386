#include "dat/datctl/figures.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <sstream>

#include "dat/datctl/output.h"
#include "dat/datctl/svg.h"

namespace datctl {
namespace {

constexpr int panel_width = 440;
constexpr int left = 64;
constexpr int plot_width = 356;
constexpr int top = 72;
constexpr int plot_height = 240;

/// Indexed by Operation. They differ in more than colour.
constexpr std::array strokes{R"(stroke-width="2" stroke="#0072B2")",
                             R"(stroke-width="2" stroke="#D55E00" stroke-dasharray="7 3")",
                             R"(stroke-width="2" stroke="#009E73" stroke-dasharray="2 3")"};

/// From one whole power of `base` to another.
struct Axis {
    template <class Value>
    Axis(const std::vector<Figure>& figures, double base, Value value) : base{base} {
        for (const Figure& each : figures) {
            lowest = std::min(lowest, static_cast<int>(std::floor(power_of(value(each)))));
            highest = std::max({highest, lowest + 1, static_cast<int>(std::ceil(power_of(value(each))))});
        }
    }
    [[nodiscard]] double power_of(double value) const { return std::log2(std::max(value, 1e-9)) / std::log2(base); }
    [[nodiscard]] double share(double power) const { return (power - lowest) / (highest - lowest); }

    double base;
    int lowest = 100;
    int highest = -100;
};

std::string size_name(int power) { return std::to_string(1 << power % 10) + std::array{"", "K", "M"}.at(power / 10); }

/// A step of a path: `command` is M to move, or L to draw a line.
std::string step(char command, double x, double y) { return (std::ostringstream{} << command << x << ' ' << y).str(); }

template <class Value>
void draw_panel(Svg& svg, int offset, const char* title, const std::vector<Figure>& figures, Value value) {
    const Axis across{figures, 2, [](const Figure& each) { return each.size; }};
    const Axis up{figures, 10, value};
    const auto x_of = [&](double power) { return offset + left + across.share(power) * plot_width; };
    const auto y_of = [&](double power) { return top + (1 - up.share(power)) * plot_height; };

    svg.text(offset + left, top - 14, "start", title);
    svg.text(offset + left + plot_width / 2.0, top + plot_height + 36, "middle", "message size (bytes)");
    for (int power = up.lowest; power <= up.highest; ++power) {
        svg.path(R"(stroke="#ddd")", step('M', offset + left, y_of(power)) + 'h' + std::to_string(plot_width));
        svg.text(offset + left - 8, y_of(power) + 4, "end", (std::ostringstream{} << std::pow(10, power)).str());
    }
    for (int power = across.highest; power >= across.lowest; power -= (across.highest - across.lowest) / 7 + 1)
        svg.text(x_of(power), top + plot_height + 18, "middle", size_name(power));

    for (const Operation operation : operations) {
        std::string curve;
        for (const Figure& each : figures) {
            if (each.operation != operation) continue;
            const double x = x_of(across.power_of(each.size));
            const double y = y_of(up.power_of(value(each)));
            curve += step(curve.empty() ? 'M' : 'L', x, y);
            svg.dot(x, y);
        }
        if (!curve.empty()) svg.path(strokes.at(static_cast<size_t>(operation)), curve);
    }
}

}  // namespace

std::string as_csv(const std::string& adapter, const std::vector<Figure>& figures) {
    std::string name = boost::replace_all_copy(printable(adapter), "\"", "\"\"");
    // A spreadsheet would take it for a formula.
    if (name.find_first_of("=+-@") == 0) name.insert(0, "'");
    std::ostringstream csv;
    csv << "adapter,operation,bytes,median_us,p99_us,megabytes_per_second,messages_per_second\n";
    for (const Figure& each : figures) {
        csv << '"' << name << "\"," << name_of(each.operation) << ',' << each.size << ',' << each.latency.median_us
            << ',' << each.latency.p99_us << ',' << each.megabytes_a_second() << ',' << std::llround(each.rate) << '\n';
    }
    return csv.str();
}

std::string as_svg(const std::string& adapter, const std::vector<Figure>& figures) {
    Svg svg{2 * panel_width, 364};
    svg.text(left, 26, "start", "datctl perf " + adapter);
    int x = 2 * panel_width - 290;
    for (const Operation operation : operations) {
        if (std::none_of(figures.begin(), figures.end(),
                         [&](const Figure& each) { return each.operation == operation; }))
            continue;
        svg.path(strokes.at(static_cast<size_t>(operation)), step('M', x, 22) + "h28");
        svg.text(x + 34, 26, "start", name_of(operation));
        x += 95;
    }
    draw_panel(svg, 0, "median latency (µs)", figures, [](const Figure& each) { return each.latency.median_us; });
    draw_panel(svg, panel_width, "bandwidth (MB/s)", figures,
               [](const Figure& each) { return each.megabytes_a_second(); });
    return svg.finish();
}

}  // namespace datctl
