#include "dat/datctl/output.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <bit>
#include <boost/locale/utf.hpp>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace datctl {

void print_json(Json fields, bool is_one_line) {
    Json whole{{"format", 1}, {"host", host_name()}};
    for (const auto& [key, value] : fields.items()) whole[key] = std::move(value);
    std::cout << whole.dump(is_one_line ? -1 : 2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void print_json_error(const std::string& cause) { print_json({{"ok", false}, {"error", cause}}, true); }

void print_error(const std::string& cause) {
    std::fflush(stdout);
    std::istringstream lines{cause};
    for (std::string line; std::getline(lines, line);) std::fprintf(stderr, "datctl: %s\n", printable(line).c_str());
}

std::string host_name() {
    utsname names{};
    uname(&names);
    return names.nodename;
}

std::string in_utc(std::time_t time) {
    return (std::ostringstream{} << std::put_time(std::gmtime(&time), "%FT%TZ")).str();
}

std::string counted(uint64_t count, const std::string& noun) {
    return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

std::string in_binary_units(uint64_t bytes) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
    const size_t power = std::min<size_t>((std::bit_width(bytes | 1) - 1) / 10, units.size() - 1);
    std::ostringstream text;
    text << std::fixed << std::setprecision(power == 0 ? 0 : 1) << std::ldexp(bytes, -10 * static_cast<int>(power));
    return text.str() + ' ' + units[power];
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

std::string shortened(const std::string& text) {
    constexpr size_t max_size = 60;
    return text.size() <= max_size ? text : std::string{text}.replace(max_size - 3, std::string::npos, "...");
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
