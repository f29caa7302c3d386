// What the commands print with. Names come from files and peers, and stay text in every format.
#pragma once

#include <cstdint>
#include <ctime>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace datctl {

using Json = nlohmann::ordered_json;

/// Prints an object that starts with the version of its format, and this host's name. Later releases only add to it.
void print_json(Json fields, bool is_one_line = false);
/// An object for a command that has failed, on one line.
void print_json_error(const std::string& cause);
/// To standard error.
void print_error(const std::string& cause);
std::string host_name();

/// Like 2026-03-01T09:30:00Z.
std::string in_utc(std::time_t time);
/// Like "1 event" or "2 events".
std::string counted(uint64_t count, const std::string& noun);
/// Like "640 B" or "1.5 MiB".
std::string in_binary_units(uint64_t bytes);

enum class Colour { green = 32, yellow = 33, red = 31 };
/// Plain unless standard output is a terminal, and NO_COLOR is unset.
std::string coloured(const std::string& text, Colour colour);

/// With control characters and bad UTF-8 replaced.
std::string printable(const std::string& text);

/// At most the first 60 bytes, for a command line.
std::string shortened(const std::string& text);

/// Every column but the last is padded. Only the last may be coloured, and the caller makes it printable.
void print_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace datctl
