// The main of the program that is installed for `datctl selftest`. It has the conformance suite and the mix.
#include <gtest/gtest.h>
#include <unistd.h>

#include "dat/common/selftest.h"

namespace {

namespace selftest = dat::selftest;

class Recorder final : public testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo& test) override { record(selftest::started, test, ""); }

    void OnTestEnd(const testing::TestInfo& test) override {
        const testing::TestResult& result = *test.result();
        const char* outcome = result.Skipped() ? selftest::skipped : selftest::passed;
        std::string why;
        for (int index = 0; index < result.total_part_count() && why.empty(); ++index) {
            const testing::TestPartResult& part = result.GetTestPartResult(index);
            if (part.failed() && part.file_name() != nullptr)
                why = part.file_name() + (':' + std::to_string(part.line_number())) + ": ";
            if (part.failed() || (part.skipped() && result.Skipped())) why += part.message();
        }
        record(result.Failed() ? selftest::failed : outcome, test, why);
    }

    static void record(const char* word, const testing::TestInfo& test, const std::string& why) {
        dprintf(selftest::descriptor, "%s%c%s.%s%c%s%c", word, '\0', test.test_suite_name(), test.name(), '\0',
                why.c_str(), '\0');
    }
};

}  // namespace

int main(int count, char** arguments) {
    testing::InitGoogleTest(&count, arguments);
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    // Started by hand, it reports as any GoogleTest program does.
    if (std::string_view{arguments[count - 1]} == selftest::option) {
        delete listeners.Release(listeners.default_result_printer());
        listeners.Append(new Recorder);
    }
    return RUN_ALL_TESTS();
}
