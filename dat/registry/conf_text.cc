#include "dat/registry/conf_text.h"

#include <boost/locale/utf.hpp>
#include <cstdint>
#include <iterator>
#include <optional>

namespace dat {
namespace {

namespace utf = boost::locale::utf;

/// Takes one character off the front of `text`. Where none starts there, it takes one unit and returns nothing,
/// so that damage never swallows the end of a line.
template <class Unit>
std::optional<char32_t> take_character(std::basic_string_view<Unit>& text) {
    auto next = text.begin();
    const utf::code_point character = utf::utf_traits<Unit>::decode(next, text.end());
    const bool is_valid = character != utf::illegal && character != utf::incomplete;
    text.remove_prefix(is_valid ? next - text.begin() : 1);
    return is_valid ? std::optional<char32_t>{character} : std::nullopt;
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
    std::u16string units;
    for (size_t at = 0; at + 1 < bytes.size(); at += 2)
        units += static_cast<char16_t>(uint8_t(bytes[at + high]) << 8 | uint8_t(bytes[at + 1 - high]));
    std::string text;
    for (std::u16string_view rest = units; !rest.empty();)
        utf::utf_traits<char>::encode(take_character(rest).value_or(U'\uFFFD'), std::back_inserter(text));
    return text;
}

/// For a byte that starts no UTF-8 sequence. Of its letters, only the quotes matter.
char32_t from_windows_1252(uint8_t byte) { return byte == 0x84 || byte == 0x93 || byte == 0x94 ? U'"' : byte; }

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
        const std::string_view start = bytes;
        const char32_t character = take_character(bytes).value_or(from_windows_1252(start.front()));
        text += stand_in(character).value_or(start.substr(0, start.size() - bytes.size()));
    }
    return text;
}

}  // namespace dat
