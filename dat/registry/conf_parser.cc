#include "dat/registry/conf_parser.h"

#include <dat2/dat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "dat/registry/conf_text.h"

namespace dat {
namespace {

using Fields = std::vector<std::string>;
using Cause = std::optional<std::string>;

constexpr std::array field_names{"adapter name", "API version",      "thread safety",      "default flag",
                                 "library",      "provider version", "adapter parameters", "platform parameters"};

/// Takes a quoted field off the front of `line`. A backslash escapes a quote or a backslash.
std::optional<std::string> take_quoted(std::string_view& line) {
    std::string field;
    for (size_t at = 1; at < line.size(); ++at) {
        if (line[at] == '"') {
            line.remove_prefix(at + 1);
            return field;
        }
        if (line.substr(at, 2) == "\\\"" || line.substr(at, 2) == "\\\\") ++at;
        field += line[at];
    }
    return std::nullopt;
}

Cause split(std::string_view line, Fields& fields) {
    for (;;) {
        line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
        if (line.empty() || line.front() == '#') return std::nullopt;

        if (line.front() == '"') {
            auto field = take_quoted(line);
            if (!field) return "a quote is not closed";
            fields.push_back(std::move(*field));
        } else {
            fields.emplace_back(line.substr(0, line.find_first_of(" \"")));
            line.remove_prefix(fields.back().size());
        }
        const auto is_control = [](unsigned char byte) { return byte < ' '; };
        if (std::any_of(fields.back().begin(), fields.back().end(), is_control)) {
            return "it holds a control character";
        }
    }
}

// Not tolower(): the consumer's locale must not change what a file means.
std::string lower_case(std::string text) {
    for (char& letter : text) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return text;
}

bool read_version(std::string_view text, unsigned& major_version, unsigned& minor_version) {
    const char* const end = text.data() + text.size();
    const auto first = std::from_chars(text.data(), end, major_version);
    if (first.ec != std::errc{} || first.ptr == end || *first.ptr != '.') return false;
    const auto second = std::from_chars(first.ptr + 1, end, minor_version);
    return second.ec == std::errc{} && second.ptr == end;
}

/// Reads `word` or `non` + `word`.
bool read_flag(const std::string& field, const std::string& word, bool& flag) {
    flag = lower_case(field) == word;
    return flag || lower_case(field) == "non" + word;
}

Cause read_entry(const Fields& fields, ConfEntry& entry) {
    const auto wrong = [&](size_t index, const char* expected) {
        return std::string{"the "} + field_names[index] + " is \"" + fields[index].substr(0, 64) + "\", expected " +
               expected;
    };
    if (fields.size() < field_names.size() - 1) {
        return "it has " + std::to_string(fields.size()) + " of the 8 fields, and ends before the " +
               field_names[fields.size()];
    }

    if (fields[0].empty() || fields[0].size() >= DAT_NAME_MAX_LENGTH) return wrong(0, "1 to 255 bytes");
    const std::string api = lower_case(fields[1]);
    if (!(api.starts_with('u') || api.starts_with('k')) ||
        !read_version(std::string_view{api}.substr(1), entry.major_version, entry.minor_version)) {
        return wrong(1, "one like u2.0");
    }
    if (!read_flag(fields[2], "threadsafe", entry.thread_safe)) return wrong(2, "threadsafe or nonthreadsafe");
    if (!read_flag(fields[3], "default", entry.is_default)) return wrong(3, "default or nondefault");
    if (fields[4].empty()) return wrong(4, "a file name");

    unsigned unused = 0;
    const std::string_view provider = fields[5];
    if (!read_version(provider.substr(provider.find('.') + 1), unused, unused)) return wrong(5, "one like dapl.2.0");
    if (fields.size() > field_names.size()) {
        return "it has more than 8 fields (put parameters that hold a space in quotes)";
    }

    entry.name = fields[0];
    entry.library = fields[4];
    entry.parameters = fields[6];
    return std::nullopt;
}

Cause read_line(std::string_view line, size_t number, Conf& conf) {
    if (line.size() > max_conf_line) return "it is longer than " + std::to_string(max_conf_line) + " bytes";
    Fields fields;
    if (auto cause = split(line, fields)) return cause;
    if (fields.empty()) return std::nullopt;

    ConfEntry entry;
    entry.line = number;
    if (auto cause = read_entry(fields, entry)) return cause;
    const bool is_for_the_kernel = lower_case(fields[1]).starts_with('k');
    if (!is_for_the_kernel) conf.entries.push_back(std::move(entry));
    return std::nullopt;
}

}  // namespace

Conf parse_conf(std::string_view bytes) {
    Conf conf;
    if (bytes.size() > max_conf_size) {
        conf.problems.push_back({0, "it is larger than " + std::to_string(max_conf_size) + " bytes"});
        return conf;
    }

    const std::string text = plain_text(bytes);
    size_t number = 0;
    for (size_t start = 0; start < text.size();) {
        const size_t end = std::min(text.find('\n', start), text.size());
        if (auto cause = read_line(std::string_view{text}.substr(start, end - start), ++number, conf)) {
            conf.problems.push_back({number, std::move(*cause)});
        }
        start = end + 1;
    }
    return conf;
}

}  // namespace dat
