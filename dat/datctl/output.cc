#include "dat/datctl/output.h"

#include <unistd.h>

#include <boost/locale/utf.hpp>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

namespace datctl {

void print_json(const Json& fields) {
    Json whole{{"format", 1}};
    whole.update(fields);
    std::cout << whole.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

std::string coloured(const std::string& text, Colour colour) {
    if (isatty(STDOUT_FILENO) == 0 || std::getenv("NO_COLOR") != nullptr) return text;
    return "\033[" + std::to_string(static_cast<int>(colour)) + 'm' + text + "\033[0m";
}

std::string printable(const std::string& text) {
    std::string result;
    for (auto next = text.begin(); next != text.end();) {
        const auto start = next;
        const uint32_t point = boost::locale::utf::utf_traits<char>::decode(next, text.end());
        const bool is_control = point < 0x20 || (point >= 0x7F && point < 0xA0) || point == 0xFFFE || point == 0xFFFF;
        if (point > 0x10FFFF) next = start + 1;
        result += is_control || point > 0x10FFFF ? "?" : std::string{start, next};
    }
    return result;
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
    std::vector<size_t> widths(rows.empty() ? 0 : rows[0].size() - 1);
    for (const auto& row : rows) {
        for (size_t column = 0; column < widths.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    }
    for (const auto& row : rows) {
        for (size_t column = 0; column < widths.size(); ++column)
            std::cout << std::left << std::setw(static_cast<int>(widths[column]) + 2)
                      << (row[column].empty() ? "-" : printable(row[column]));
        std::cout << row.back() << '\n';
    }
}

}  // namespace datctl
