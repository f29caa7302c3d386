// Writes an SVG picture. Text goes in as text, whatever characters it has.
#pragma once

#include <sstream>
#include <string>

namespace datctl {

class Svg {
public:
    Svg(double width, double height);

    /// `anchor` is start, middle or end. The text is turned about that point, clockwise.
    void text(double x, double y, const char* anchor, const std::string& text, int degrees = 0);
    /// `style` is attributes, and `path` is in SVG's own language.
    void path(const char* style, const std::string& path);
    void dot(double x, double y);
    /// A viewer shows `tip` under the pointer.
    void square(double x, double y, double side, const std::string& colour, const std::string& tip);
    [[nodiscard]] std::string finish() const { return out_.str() + "</svg>\n"; }

private:
    std::ostringstream out_;
};

}  // namespace datctl
