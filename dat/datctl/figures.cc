#include "dat/datctl/figures.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <sstream>

#include "dat/datctl/output.h"

namespace datctl {
namespace {

constexpr int panel_width = 440;
constexpr int left = 64;
constexpr int plot_width = 356;
constexpr int top = 72;
constexpr int plot_height = 240;

/// Indexed by Operation. They differ in more than colour.
constexpr std::array strokes{R"(stroke="#0072B2")", R"(stroke="#D55E00" stroke-dasharray="7 3")",
                             R"(stroke="#009E73" stroke-dasharray="2 3")"};

std::string escaped_for_xml(const std::string& text) {
    std::string result = printable(text);
    for (const auto& [from, to] : {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}})
        boost::replace_all(result, from, to);
    return result;
}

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

void write_text(std::ostream& svg, double x, double y, const char* anchor, const std::string& text) {
    svg << R"(<text x=")" << x << R"(" y=")" << y << R"(" text-anchor=")" << anchor << R"(">)" << text << "</text>\n";
}

template <class Value>
void draw_panel(std::ostream& svg, int offset, const char* title, const std::vector<Figure>& figures, Value value) {
    const Axis across{figures, 2, [](const Figure& each) { return each.size; }};
    const Axis up{figures, 10, value};
    const auto x_of = [&](double power) { return offset + left + across.share(power) * plot_width; };
    const auto y_of = [&](double power) { return top + (1 - up.share(power)) * plot_height; };

    write_text(svg, offset + left, top - 14, "start", title);
    write_text(svg, offset + left + plot_width / 2.0, top + plot_height + 36, "middle", "message size (bytes)");
    for (int power = up.lowest; power <= up.highest; ++power) {
        svg << R"(<path stroke="#ddd" d="M)" << offset + left << ' ' << y_of(power) << 'h' << plot_width << "\"/>\n";
        write_text(svg, offset + left - 8, y_of(power) + 4, "end", (std::ostringstream{} << std::pow(10, power)).str());
    }
    for (int power = across.highest; power >= across.lowest; power -= (across.highest - across.lowest) / 7 + 1)
        write_text(svg, x_of(power), top + plot_height + 18, "middle", size_name(power));

    for (const Operation operation : operations) {
        std::ostringstream points;
        for (const Figure& each : figures) {
            if (each.operation != operation) continue;
            const double x = x_of(across.power_of(each.size));
            const double y = y_of(up.power_of(value(each)));
            points << x << ',' << y << ' ';
            svg << R"(<circle r="2" fill="#444" cx=")" << x << R"(" cy=")" << y << "\"/>\n";
        }
        svg << R"(<polyline fill="none" stroke-width="2" )" << strokes.at(static_cast<size_t>(operation))
            << R"( points=")" << points.str() << "\"/>\n";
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
    std::ostringstream svg;
    svg.precision(6);
    svg << R"(<svg xmlns="http://www.w3.org/2000/svg" width=")" << 2 * panel_width
        << R"(" height="364" font-family="sans-serif" font-size="13">)"
        << "\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n";
    write_text(svg, left, 26, "start", "datctl perf " + escaped_for_xml(adapter));
    int x = 2 * panel_width - 290;
    for (const Operation operation : operations) {
        if (std::none_of(figures.begin(), figures.end(),
                         [&](const Figure& each) { return each.operation == operation; }))
            continue;
        svg << R"(<path stroke-width="2" )" << strokes.at(static_cast<size_t>(operation)) << R"( d="M)" << x
            << " 22h28\"/>\n";
        write_text(svg, x + 34, 26, "start", name_of(operation));
        x += 95;
    }
    draw_panel(svg, 0, "median latency (µs)", figures, [](const Figure& each) { return each.latency.median_us; });
    draw_panel(svg, panel_width, "bandwidth (MB/s)", figures,
               [](const Figure& each) { return each.megabytes_a_second(); });
    svg << "</svg>\n";
    return svg.str();
}

}  // namespace datctl
