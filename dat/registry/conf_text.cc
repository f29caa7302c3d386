#include "dat/registry/conf_text.h"

#include <array>
#include <cstdint>
#include <optional>

namespace dat {
namespace {

uint8_t byte_at(std::string_view bytes, size_t index) { return static_cast<uint8_t>(bytes[index]); }

void append_utf8(std::string& text, char32_t character) {
    constexpr std::array<uint8_t, 4> leads{0x00, 0xC0, 0xE0, 0xF0};
    size_t trailing = 0;
    for (const char32_t first_of_next_size : {0x80, 0x800, 0x10000})
        trailing += character >= first_of_next_size ? 1 : 0;
    text += static_cast<char>(leads[trailing] | (character >> (6 * trailing)));
    while (trailing-- > 0) text += static_cast<char>(0x80 | ((character >> (6 * trailing)) & 0x3F));
}

/// Which byte of each pair is the high one, if this is UTF-16. Without a byte-order mark, the
/// first two characters give it away: they are ASCII.
std::optional<size_t> utf16_high_byte(std::string_view bytes) {
    if (bytes.starts_with("\xFF\xFE")) return 1;
    if (bytes.starts_with("\xFE\xFF")) return 0;
    for (const size_t high : {0U, 1U}) {
        if (bytes.size() >= 4 && bytes[high] == 0 && bytes[high + 2] == 0 && bytes[1 - high] != 0) return high;
    }
    return std::nullopt;
}

std::string from_utf16(std::string_view bytes, size_t high) {
    const auto unit = [&](size_t at) -> char32_t {
        return byte_at(bytes, at + high) << 8 | byte_at(bytes, at + 1 - high);
    };
    std::string text;
    for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
        char32_t character = unit(at);
        if ((character & 0xFC00) == 0xD800 && at + 3 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
            at += 2;
            character = 0x10000 + ((character & 0x3FF) << 10 | (unit(at) & 0x3FF));
        }
        append_utf8(text, character);
    }
    return text;
}

struct Character {
    char32_t value;
    size_t size;
};

/// A byte that starts no UTF-8 sequence is taken as Windows-1252.
Character first_character(std::string_view text) {
    const uint8_t lead = byte_at(text, 0);
    size_t size = 1;
    for (const uint8_t first_lead : {0xC2, 0xE0, 0xF0}) size += lead >= first_lead ? 1 : 0;

    bool is_sequence = size > 1 && size <= text.size();
    char32_t value = lead & (0x7FU >> size);
    for (size_t at = 1; is_sequence && at < size; ++at) {
        is_sequence = (byte_at(text, at) & 0xC0) == 0x80;
        value = value << 6 | (byte_at(text, at) & 0x3FU);
    }
    if (is_sequence) return {value, size};
    const bool is_quote = lead == 0x84 || lead == 0x93 || lead == 0x94;
    return {is_quote ? U'"' : char32_t{lead}, 1};
}

std::optional<std::string_view> stand_in(char32_t character) {
    constexpr std::u32string_view spaces = U"\t\v\f\u00A0\u202F\u205F\u3000";
    constexpr std::u32string_view quotes = U"\"\u201C\u201D\u201E\u201F\u2033\u00AB\u00BB\uFF02";
    constexpr std::u32string_view invisible = U"\uFEFF\u00AD\u200B\u200C\u200D\u200E\u200F\u2060\x1A";
    const auto is_in = [&](std::u32string_view set) { return set.find(character) != std::u32string_view::npos; };

    if (is_in(spaces) || (character >= 0x2000 && character <= 0x200A)) return " ";
    if (is_in(quotes)) return "\"";
    if (is_in(invisible)) return "";
    if (character == '\r') return "\n";
    return std::nullopt;
}

}  // namespace

std::string plain_text(std::string_view bytes) {
    std::string converted;
    if (const auto high = utf16_high_byte(bytes)) {
        converted = from_utf16(bytes, *high);
        bytes = converted;
    }

    std::string text;
    while (!bytes.empty()) {
        if (bytes.starts_with("\r\n")) bytes.remove_prefix(1);
        const auto [character, size] = first_character(bytes);
        text += stand_in(character).value_or(bytes.substr(0, size));
        bytes.remove_prefix(size);
    }
    return text;
}

}  // namespace dat
