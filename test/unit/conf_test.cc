#include <random>

#include "dat/registry/conf_file.h"
#include "test/support/fixtures.h"

namespace test {
namespace {

using dat::parse_conf;

const std::string clean =
    "# adapters\n"
    "first u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 \"ib0 0\" \"\"\n"
    "zweite-\u00FC\U0001F680 u1.2 threadsafe nondefault /lib/libdaplscm.so.1 mv_dapl.1.2 \"mlx4_0 1\" \"\"\n";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
        text.replace(at, from.size(), to);
    return text;
}

std::string in_utf16(bool is_big_endian, bool has_mark) {
    std::u16string text =
        u"\uFEFF# adapters\r\n"
        u"first u2.0 nonthreadsafe default libdaplofa.so.2\u00A0dapl.2.0 \u201Cib0 0\u201D \"\"\r\n"
        u"zweite-\u00FC\U0001F680 u1.2 threadsafe nondefault /lib/libdaplscm.so.1 mv_dapl.1.2 \"mlx4_0 1\" \"\"\r\n";
    std::string bytes;
    for (const char16_t unit : text.substr(has_mark ? 0 : 1)) {
        for (const int shift : {is_big_endian ? 8 : 0, is_big_endian ? 0 : 8})
            bytes += static_cast<char>(unit >> shift);
    }
    return bytes;
}

TEST(Conf, ReadsEachField) {
    const std::vector<dat::ConfEntry> expected{
        {"first", 2, 0, false, true, "libdaplofa.so.2", "ib0 0", 2},
        {"zweite-\u00FC\U0001F680", 1, 2, true, false, "/lib/libdaplscm.so.1", "mlx4_0 1", 3}};
    EXPECT_EQ(parse_conf(clean).entries, expected);
    EXPECT_EQ(parse_conf(R"("a b" u2.0 threadsafe default x p.1.0 "#\"\\" "")").entries.at(0).parameters, R"(#"\)");
    EXPECT_TRUE(parse_conf("kernel k1.2 threadsafe default x p.1.0 \"\" \"\"").entries.empty());
}

TEST(Conf, AsPeopleSaveItReadsLikeTheCleanFile) {
    const std::vector<std::pair<const char*, std::string>> forms{
        {"CRLF", replaced(clean, "\n", "\r\n")},
        {"CR", replaced(clean, "\n", "\r")},
        {"byte-order mark", "\xEF\xBB\xBF" + clean},
        {"mark on a later line", replaced(clean, "first", "\uFEFFfirst")},
        {"UTF-16LE", in_utf16(false, true)},
        {"UTF-16BE", in_utf16(true, true)},
        {"UTF-16LE without a mark", in_utf16(false, false)},
        {"UTF-16BE without a mark", in_utf16(true, false)},
        {"tabs", replaced(clean, " ", "\t")},
        {"non-breaking spaces", replaced(clean, " ", "\u00A0")},
        {"Windows-1252", replaced(replaced(clean, " ", "\xA0"), "\"ib0", "\x93ib0")},
        {"typographic quotes", replaced(replaced(clean, " \"", " \u201C"), "\"", "\u201D")},
        {"capitals", replaced(replaced(replaced(clean, "threadsafe", "ThreadSafe"), "default", "DEFAULT"), " u", " U")},
        {"trailing comments", replaced(clean, "\"\"\n", "\"\"# it's \"fast\n")},
        {"indentation", replaced(clean, "\n", "  \n\t ")},
        {"no final newline", clean.substr(0, clean.size() - 1)},
        {"no last field", replaced(clean, " \"\"", "")},
        {"DOS end of file", clean + '\x1A'},
    };
    for (const auto& [name, text] : forms) {
        const dat::Conf conf = parse_conf(text);
        EXPECT_EQ(conf.entries, parse_conf(clean).entries) << name;
        EXPECT_TRUE(conf.problems.empty()) << name;
    }
}

TEST(Conf, BadLineCostsOnlyItselfAndNamesItsCause) {
    const std::string rest = " u2.0 nonthreadsafe default lib dapl.2.0 \"ib0 0\" \"\"";
    const std::vector<std::pair<std::string, const char*>> cases{
        {"x u2.0 nonthreadsafe default lib dapl.2.0 \"ib0 0", "quote is not closed"},
        {"x u2.0 nonthreadsafe", "ends before the default flag"},
        {"x" + replaced(rest, "u2.0", "2.0"), "API version is \"2.0\""},
        {"x" + replaced(rest, "u2.0", "u99999999999.0"), "API version"},
        {"x" + replaced(rest, "nonthread", "non-thread"), "expected threadsafe or nonthreadsafe"},
        {"x" + replaced(rest, "default", "yes"), "expected default or nondefault"},
        {"x" + replaced(rest, "dapl.2.0 ", ""), "provider version"},
        {"x" + rest + " more", "more than 8 fields"},
        {std::string(256, 'x') + rest, "1 to 255 bytes"},
        {std::string{"x\0y", 3} + rest, "control character"},
        {std::string(dat::max_conf_line + 1, 'x'), "longer than 8192"},
    };
    for (const auto& [line, cause] : cases) {
        const dat::Conf conf = parse_conf(replaced(clean, "# adapters", "\n" + line));
        EXPECT_EQ(conf.entries.size(), 2U) << cause;
        ASSERT_EQ(conf.problems.size(), 1U) << cause;
        EXPECT_EQ(conf.problems[0].line, 2U);
        EXPECT_TRUE(contains(conf.problems[0].cause, cause)) << conf.problems[0].cause;
    }
}

TEST(Conf, FileThatIsEndlessOrUnreadableIsRefused) {
    for (const auto& [path, cause] :
         {std::pair{"/dev/zero", "larger than"}, {"/no/such/file", "No such file"}, {"/", "directory"}}) {
        const dat::Conf conf = dat::read_conf(path).conf;
        ASSERT_EQ(conf.problems.size(), 1U);
        EXPECT_TRUE(contains(conf.problems[0].cause, cause)) << conf.problems[0].cause;
    }
}

TEST(Conf, BrokenCharacterAtTheEndOfACommentCostsNoLine) {
    const std::string line = "a u2.0 nonthreadsafe default x p.1.0 \"\"\n";
    for (const char* broken : {"\xE2\x80", "\xF0", "\xC0\x8A", "\xED\xA0\x80"})
        EXPECT_EQ(parse_conf("# " + (broken + ('\n' + line))).entries.size(), 1U);

    std::string utf16{"\xFF\xFE#\0\x3D\xD8", 6};  // It ends in half of a surrogate pair.
    for (const char letter : '\n' + line) utf16 += {letter, '\0'};
    EXPECT_EQ(parse_conf(utf16).entries.size(), 1U);
}

TEST(Conf, WithNoFileTheOneAdapterIsShm) {
    const auto entries = dat::read_conf("").conf.entries;
    ASSERT_EQ(entries.size(), 1U);
    EXPECT_EQ(std::pair(entries[0].name, entries[0].library),
              std::pair(std::string{"ofa-v2-shm"}, std::string{"libdaplshm.so.2"}));
}

TEST(Conf, DamageToOneLineNeverReachesTheNext) {
    std::mt19937 random{1};
    const size_t start = clean.find("first");
    const size_t length = clean.find("\nzweite") - start;
    for (int round = 0; round < 2000; ++round) {
        std::string text = clean;
        for (int count = 0; count < 3; ++count) text[start + random() % length] = static_cast<char>(random());
        ASSERT_EQ(parse_conf(text).entries.back().parameters, "mlx4_0 1");
    }
}

}  // namespace
}  // namespace test
