// datctl's other commands. DATCTL names the program.
#include "test/datctl/command.h"

namespace test {
namespace {

TEST_F(Datctl, EachCommandHasHelpWithAnExampleAndBadUsageGivesTwo) {
    for (const std::string command : {"list", "info", "check", "conf", "ping", "perf", "ps", "show"}) {
        const Outcome help = run(command + " --help");
        EXPECT_TRUE(help.status == 0 && contains(help.output, "Example: datctl " + command)) << help.output;
    }
    for (const char* wrong : {"", "nonesuch", "info", "conf FILE", "perf a --sizes 0", "perf a --sizes 257M",
                              "perf a --sizes 4G", "perf a --sizes 4Q", "perf a --operations fly", "ping a --once",
                              "ping a --timeout 0", "perf a --to b --to c"})
        EXPECT_EQ(run(std::string{wrong} + " 2>/dev/null").status, 2) << wrong;
    const Outcome absent = run("info nonesuch 2>&1");
    EXPECT_TRUE(absent.status == 1 && contains(absent.output, "no such name")) << absent.output;
    EXPECT_EQ(run("conf 2>/dev/null >/dev/full").status, 1);
}

TEST_F(Datctl, ListSaysWhatOpensAndWhyTheRestDoesNot) {
    add_port("ib0", "4: ACTIVE");
    const TemporaryConf conf{conf_line("card", "libdaploscm.so.2", "ib0 1") + shm_line +
                             "off u2.0 nonthreadsafe nondefault x.so v \"\" \"\"\n"};
    const auto adapters = run("list --json").json()["adapters"];
    ASSERT_EQ(adapters.size(), 2U);
    EXPECT_TRUE(adapters[0]["device"] == "ib0:1" && adapters[0]["link"] == "InfiniBand" &&
                adapters[0]["opens"] == false && contains(adapters[0]["cause"], "no RDMA device"))
        << adapters;
    EXPECT_TRUE(adapters[1]["library"] == "libdaplshm.so.2" && adapters[1]["address"] == "127.0.0.1" &&
                adapters[1]["opens"] == true)
        << adapters;
    const Outcome table = run("list");
    EXPECT_TRUE(table.status == 0 && contains(table.output, "memory      127.0.0.1  yes\n")) << table.output;
    const TemporaryConf none{"nonsense\n"};
    const Outcome empty = run("list 2>&1");
    EXPECT_TRUE(empty.status == 1 && contains(empty.output, "run datctl check"));
}

TEST_F(Datctl, ListShowsWhatAnOldNameStandsFor) {
    add_port("ibp59s0", "1: DOWN");
    std::filesystem::create_directories(folder / "class/infiniband/ibp59s0/device");
    std::filesystem::create_symlink("mlx5_core", folder / "class/infiniband/ibp59s0/device/driver");
    const TemporaryConf conf{conf_line("card", "libdaploscm.so.2", "mlx5_0 1") + shm_line};
    const auto adapters = run("list --json").json()["adapters"];
    EXPECT_TRUE(adapters[0]["device"] == "ibp59s0:1" && adapters[0]["renamed_to"] == "ibp59s0" &&
                adapters[1]["renamed_to"] == "")
        << adapters;
    EXPECT_TRUE(contains(run("list").output, "ibp59s0:1 (mlx5_0 is ibp59s0)"));
    EXPECT_TRUE(contains(run("check").output, "port 1 of ibp59s0 is DOWN"));
}

TEST_F(Datctl, ListGivesEachOfTwoLinesOfOneNameItsOwnError) {
    const TemporaryConf conf{conf_line("twin", "libnone.so.2") + conf_line("twin", "libdaplshm.so.2", "eth8 0") +
                             conf_line("twin", "libdaplshm.so.2", "eth9 0") + conf_line("twin", "libdaplshm.so.2")};
    const auto adapters = run("list --json 2>/dev/null", "DAPL_FALLBACK=ofa-v2-shm").json()["adapters"];
    const std::array causes{"libnone.so.2", "\"eth8\"", "\"eth9\"", "line 2 has the same name, and comes first"};
    ASSERT_EQ(adapters.size(), causes.size());
    for (size_t line = 0; line < causes.size(); ++line) {
        EXPECT_TRUE(adapters[line]["opens"] == false && contains(adapters[line]["cause"], causes[line]) &&
                    adapters[line]["hidden_by"] == (line == 3 ? 2 : 0))
            << adapters[line];
    }
    EXPECT_NE(try_open("twin"), DAT_SUCCESS);
}

TEST_F(Datctl, ReportSaysWhatItHoldsAndHasNoOtherVariable) {
    add_port("mlx9_0", "1: DOWN");
    put("class/infiniband/mlx9_0/fw_ver", "16.35.\033[2J\n");
    const TemporaryConf conf{conf_line("card", "libdaploscm.so.2", "mlx9_0 1") + shm_line};
    const Outcome outcome = run("report", "DAPL_IB_SL=3 DAPL_TOKEN=hush API_TOKEN=hush");
    const std::string name = "datctl-report-" + host_name() + ".txt";
    EXPECT_TRUE(outcome.status == 0 && contains(outcome.output, "Wrote " + name + ".\nIt holds")) << outcome.output;
    const std::string text = contents(folder / name);
    for (const char* part : {"It holds", "dapl-ng 3.", "^kernel ", "mlx9_0 .* 16.35.\\?\\[2J .* DOWN",
                             "Max locked memory", "^card u2.0", "^DAPL_IB_SL=3$", "problem: port 1 of mlx9_0 is DOWN"})
        EXPECT_TRUE(matches(text, part)) << part << text;
    EXPECT_FALSE(contains(text, "hush") || contains(text, "API_TOKEN")) << text;
    EXPECT_EQ(run("report absent/report.txt 2>/dev/null").status, 1);
}

TEST_F(Datctl, UsesColourOnlyOnATerminal) {
    const TemporaryConf conf{shm_line};
    const auto on_terminal = [](const std::string& before) {
        return shell(before + " script -qc '" + std::getenv("DATCTL") + " list' /dev/null").output;
    };
    if (!contains(on_terminal(""), "ADAPTER")) GTEST_SKIP() << "this run cannot make a terminal";
    EXPECT_TRUE(contains(on_terminal("env -u NO_COLOR"), "\033[32myes"));
    EXPECT_FALSE(contains(on_terminal("NO_COLOR=1"), "\033") || contains(run("list").output, "\033"));
}

TEST_F(Datctl, InfoGivesWhatAQueryDoes) {
    const Node node{"ofa-v2-shm"};
    const auto report = run("info ofa-v2-shm --json").json();
    EXPECT_TRUE(report["format"] == 1 && report["limits"]["max_lmrs"] == node.limits.max_lmrs &&
                report["attributes"]["DAT_IB_UD"] == "TRUE")
        << report;
    EXPECT_TRUE(contains(run("info ofa-v2-shm").output, "max_iov_segments_per_dto"));
}

TEST_F(Datctl, NameWithQuotesAndMarkupStaysTextInEveryFormat) {
    const std::string name = "=a\"b<svg>&,\xC3\xA9";
    const TemporaryConf conf{conf_line("\"=a\\\"b<svg>&,\xC3\xA9\"", "libdaplshm.so.2")};
    const Outcome outcome =
        run("perf '" + name + "' --sizes 4096,8 --seconds 0.01 --json --csv r.csv --svg r.svg 2>progress");
    const auto report = outcome.json();
    EXPECT_EQ(report["adapter"], name);
    EXPECT_EQ(run("list --json").json()["adapters"][0]["name"], name);
    ASSERT_EQ(report["results"].size(), 6U);
    for (const auto& each : report["results"])
        EXPECT_TRUE(each["median_us"] > 0 && each["p99_us"] >= each["median_us"] && each["messages_per_second"] > 0)
            << each;

    EXPECT_TRUE(contains(contents(folder / "progress"), "read"));
    EXPECT_TRUE(contains(contents(folder / "r.csv"), "\n\"'=a\"\"b<svg>&,\xC3\xA9\",send,8,"))
        << contents(folder / "r.csv");
    const Outcome title =
        shell("xmllint --xpath 'string(//*[local-name()=\"text\"][1])' " + (folder / "r.svg").string());
    EXPECT_EQ(title.output, "datctl perf " + name + '\n');
}

}  // namespace
}  // namespace test
