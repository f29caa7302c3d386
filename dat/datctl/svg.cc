#include "dat/datctl/svg.h"

#include <boost/algorithm/string/replace.hpp>

#include "dat/datctl/output.h"

namespace datctl {
namespace {

std::string escaped_for_xml(const std::string& text) {
    std::string result = printable(text);
    for (const auto& [from, to] : {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}})
        boost::replace_all(result, from, to);
    return result;
}

}  // namespace

Svg::Svg(double width, double height) {
    out_ << R"(<svg xmlns="http://www.w3.org/2000/svg" width=")" << width << R"(" height=")" << height
         << R"(" font-family="sans-serif" font-size="13">)"
         << "\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n";
}

void Svg::text(double x, double y, const char* anchor, const std::string& text, int degrees) {
    out_ << R"(<text x=")" << x << R"(" y=")" << y << R"(" text-anchor=")" << anchor << '"';
    if (degrees != 0) out_ << " transform=\"rotate(" << degrees << ' ' << x << ' ' << y << ")\"";
    out_ << '>' << escaped_for_xml(text) << "</text>\n";
}

void Svg::path(const char* style, const std::string& path) {
    out_ << R"(<path fill="none" )" << style << R"( d=")" << path << "\"/>\n";
}

void Svg::dot(double x, double y) { out_ << R"(<circle r="2" fill="#444" cx=")" << x << R"(" cy=")" << y << "\"/>\n"; }

void Svg::square(double x, double y, double side, const std::string& colour, const std::string& tip) {
    out_ << R"(<rect x=")" << x << R"(" y=")" << y << R"(" width=")" << side << R"(" height=")" << side << R"(" fill=")"
         << colour << R"("><title>)" << escaped_for_xml(tip) << "</title></rect>\n";
}

}  // namespace datctl
