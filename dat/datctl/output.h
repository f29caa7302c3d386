// What the commands print with. Names come from files and peers, and stay text in every format.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace datctl {

using Json = nlohmann::ordered_json;

/// Prints an object that starts with the version of its format. Later releases only add to it.
void print_json(const Json& fields);

enum class Colour { green = 32, yellow = 33, red = 31 };
/// Plain unless standard output is a terminal, and NO_COLOR is unset.
std::string coloured(const std::string& text, Colour colour);

/// With control characters and bad UTF-8 replaced.
std::string printable(const std::string& text);

/// Every column but the last is padded. Only the last may be coloured, and the caller makes it printable.
void print_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace datctl
