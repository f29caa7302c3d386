// datctl selftest, on the test device.
#include "test/datctl/command.h"

namespace test {
namespace {

struct Selftest : Datctl {
    const std::string on_test_device = "LD_PRELOAD=\"$LD_PRELOAD libtest-device.so\" MIX_SECONDS=1 ";
};

TEST_F(Selftest, RunsEveryTestOnceAndSaysWhatTheDeviceLacks) {
    const Outcome outcome =
        run("selftest mana --json 2>progress", on_test_device + "DAPL_LOG=debug DAPL_SHARED_OPENS=0");
    const nlohmann::json report = outcome.json();
    EXPECT_TRUE(outcome.status == 0 && report["ok"] == true && report["device"] == "mana_0")
        << contents(folder / "progress");
    std::map<std::string, std::string> verdicts;
    std::multiset<std::string> tests;
    for (const auto& feature : report["features"]) {
        verdicts[feature["name"]] = feature["verdict"];
        for (const auto& each : feature["tests"]) tests.insert(each["name"].get<std::string>());
    }
    EXPECT_EQ(verdicts["random mix"], "passed");
    EXPECT_EQ(verdicts["immediate data"], "passed");
    for (const char* lacked : {"datagrams", "atomics", "memory windows", "shared receive queues"})
        EXPECT_EQ(verdicts[lacked], "not offered") << lacked;
    EXPECT_TRUE(matches(contents(folder / "progress"), "datagrams +not offered +the device lacks"));

    const std::string listed = shell("${DATCTL%/*}/dapl-selftest --gtest_list_tests | grep -c '^  '").output;
    EXPECT_EQ(tests.size(), std::stoul(listed));
    EXPECT_EQ(std::set<std::string>(tests.begin(), tests.end()).size(), tests.size());
}

TEST_F(Selftest, FailsOnADeviceThatCorruptsDataAndItsCommandRepeatsThat) {
    const std::string corrupting = on_test_device + "TEST_DEVICE_CORRUPTS=1";
    const Outcome outcome = run("selftest mlx5", corrupting);
    EXPECT_EQ(outcome.status, 1);
    for (const char* line : {"send, write and read +failed", "random mix +failed", "events and waits +passed"})
        EXPECT_TRUE(matches(outcome.output, line)) << outcome.output;
    const size_t start = outcome.output.find("To repeat it: datctl ", outcome.output.find("send, write and read")) + 21;
    const std::string command = outcome.output.substr(start, outcome.output.find('\n', start) - start);
    EXPECT_EQ(run(command, corrupting).status, 1) << command;
    EXPECT_EQ(run(command, on_test_device).status, 0) << command;
}

TEST_F(Selftest, PatternThatMatchesNoTestIsNoPass) {
    const Outcome outcome = run("selftest ofa-v2-shm --test Nonesuch 2>&1");
    EXPECT_TRUE(outcome.status == 1 && contains(outcome.output, "no test matches Nonesuch")) << outcome.output;
}

}  // namespace
}  // namespace test
