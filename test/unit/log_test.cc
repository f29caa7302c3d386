// The form of a line of the log, and how a storm of like lines is summed up.
#include "dat/common/log.h"
#include "test/support/fixtures.h"

namespace test {
namespace {

using dat::Level;

struct Log : testing::Test {
    Log() { dat::log_level = Level::warn; }
    ~Log() override { dat::log_storms(dat::Storms::all); }

    static std::string lost(int number) { return "lost 10.0.0." + std::to_string(number) + " port 7: gone"; }
    static void lose(int count) {
        for (int number = 1; number <= count; ++number) dat::log(Level::error, "%s", lost(number).c_str());
    }
    static std::string lines(int count) {
        std::string text;
        for (int number = 1; number <= count; ++number) text += log_line(lost(number));
        return text;
    }
};

TEST_F(Log, LineNamesItsHostAndProcessAndHasNoControlCharacter) {
    EXPECT_EQ(log_of([] { dat::log(Level::warn, "a \"%s\"", "\033[2J\nb"); }), log_line("a \"?[2J?b\""));
}

TEST_F(Log, StormIsSummedUpAndHidesNoOtherMessage) {
    const std::string log = log_of([] {
        lose(250);
        dat::log(Level::error, "lost 10.0.0.1 port 7: silent");
        dat::log_storms(dat::Storms::due);
        dat::log(Level::error, "the period has not ended");
        dat::log_storms(dat::Storms::all);
        lose(1);
    });
    EXPECT_EQ(log, lines(10) + log_line("lost 10.0.0.1 port 7: silent") + log_line("the period has not ended") +
                       log_line("240 more like this (DAPL_LOG=info shows each): " + lost(250)) + lines(1));
}

TEST_F(Log, LevelInfoShowsEachLineOfAStorm) {
    dat::log_level = Level::info;
    EXPECT_EQ(log_of([] { lose(30); }), lines(30));
}

TEST_F(Log, ChildSumsUpItsOwnStormAtExitAndNotItsParents) {
    log_of([] { lose(20); });
    const std::string log = log_of([] {
        Child{[] {
            lose(13);
            std::exit(0);
        }}.wait();
    });
    EXPECT_EQ(std::ranges::count(log, '\n'), 11);
    EXPECT_TRUE(contains(log, "]: 3 more like this")) << log;
}

}  // namespace
}  // namespace test
