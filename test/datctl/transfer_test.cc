// datctl ping and datctl perf. It needs a network namespace of its own.
#include <csignal>

#include "dat/datctl/rate_search.h"
#include "test/datctl/command.h"
#include "test/support/remote.h"

namespace test {
namespace {

/// `datctl ping --serve`, with those arguments.
struct Serving {
    Serving(const std::string& arguments, const std::string& log)
        : log{log}, child{[&] {
              execl("/bin/sh", "sh", "-c", "DAPL_REPORT_LEAKS=1 exec $DATCTL ping $0 --serve >$1 2>&1",
                    arguments.c_str(), log.c_str(), nullptr);
          }} {
        require(eventually([&] { return contains(contents(log), "Serving"); }), "it serves");
    }

    std::string log;
    Child child;
};

TEST_F(Datctl, PerfRefusesAFileThatItCannotWriteBeforeItMeasures) {
    const Outcome outcome = run("perf ofa-v2-shm --csv absent/r.csv 2>&1");
    EXPECT_TRUE(outcome.status == 1 && contains(outcome.output, "cannot write") && !contains(outcome.output, "median"))
        << outcome.output;
    EXPECT_TRUE(contains(run("perf ofa-v2-shm --operations read --sizes 1 --seconds 0.01 --csv /dev/stdout").output,
                         "\"ofa-v2-shm\",read,1,"));
}

TEST(RateSearch, StallInAnyRunOfTheSearchLeavesTheRateAsItIs) {
    using Seconds = std::chrono::duration<double>;
    for (int stalled_run = 0; stalled_run < 18; ++stalled_run) {
        int runs = 0;
        // Each operation takes 1 µs, and each run 100 µs more to fill the pipeline.
        const auto run = [&](uint64_t count) {
            return Seconds{1e-4 + static_cast<double>(count) * 1e-6 + (runs++ == stalled_run ? 1 : 0)};
        };
        EXPECT_NEAR(datctl::rate_of(run, Seconds{0.2}), 1e6, 1e4) << stalled_run;
        EXPECT_GT(runs, stalled_run + 1);
    }
}

TEST_F(Datctl, PerfTakesSizesWithUnitsAndAboveOneMebibyte) {
    const Serving server{"ofa-v2-tcp", folder / "log"};
    for (const std::string sides : {"ofa-v2-shm", "ofa-v2-tcp --to 127.0.0.1"}) {
        const auto report =
            run("perf " + sides + " --sizes 4K,3MiB,0x1b,1048577 --seconds 0.01 --json --svg r.svg 2>/dev/null").json();
        std::vector<int> sizes;
        for (const auto& each : report["results"]) {
            if (each["operation"] == "read") sizes.push_back(each["bytes"]);
        }
        EXPECT_EQ(sizes, (std::vector{27, 4096, 1048577, 3 << 20})) << report;
        EXPECT_TRUE(contains(contents(folder / "r.svg"), ">4M<"));
    }
}

TEST_F(Datctl, ServerWithTooLittleRoomOrAClientThatAsksTooMuchGivesAMessage) {
    const Remote small{[](Node& node, Buffer& /*memory*/) {
        DAT_RMR_TRIPLET areas{0, htobe32(3 << 20), 0};
        must(dat_cr_accept(node.next_request(), node.ep, sizeof areas, &areas));
    }};
    const Outcome outcome =
        run("perf ofa-v2-shm --sizes 2M --to 127.0.0.1 2>&1 --qualifier " + std::to_string(small.card.qualifier));
    EXPECT_TRUE(outcome.status == 1 && contains(outcome.output, "takes no more than 1.0 MiB")) << outcome.output;

    const Serving server{"ofa-v2-shm", folder / "log"};
    const Node greedy;
    DAT_RMR_TRIPLET wanted{0, UINT32_MAX, 0};
    must(dat_ep_connect(greedy.ep, greedy.limits.ia_address_ptr, 7471, patience, sizeof wanted, &wanted,
                        DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    expect_event(greedy.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
    EXPECT_TRUE(contains(contents(server.log), "cannot serve 127.0.0.1: a message of 4294967295 bytes is too long"));
    EXPECT_EQ(run("perf ofa-v2-shm --sizes 8 --seconds 0.01 --to 127.0.0.1").status, 0);
}

TEST_F(Datctl, ClientSaysWhyItCannotConnect) {
    for (const auto& [to, cause] : {std::pair{"127.0.0.1", "nothing listens"},
                                    {"192.0.2.9", "not an address of this network namespace"},
                                    {"raw:12", "56 hexadecimal digits"}}) {
        const Outcome outcome = run(std::string{"ping ofa-v2-shm --timeout 0.5 --qualifier 99 --to "} + to + " 2>&1");
        EXPECT_TRUE(outcome.status == 1 && contains(outcome.output, cause)) << outcome.output;
    }
}

TEST_F(Datctl, ServerStaysUpForClientAfterClientAndEndsCleanlyOnSigterm) {
    for (const std::string adapter : {"ofa-v2-shm", "ofa-v2-tcp"}) {
        Serving server{adapter, folder / (adapter + ".log")};
        const std::string client = adapter + " --to 127.0.0.1 2>/dev/null";
        EXPECT_EQ(run("ping " + client + " --json").json()["results"].size(), 3U);
        EXPECT_NE(run("perf " + client, "timeout -s KILL 1").status, 0);
        EXPECT_EQ(run("perf " + client + " --sizes 8 --seconds 0.01").status, 0);
        server.child.signal(SIGTERM);
        EXPECT_EQ(server.child.wait(), 0);
        EXPECT_FALSE(contains(contents(server.log), "at exit")) << contents(server.log);
    }
}

TEST_F(Datctl, PingTriesEveryHostAndNamesEachThatFailsInItsJson) {
    const Serving server{"ofa-v2-tcp", folder / "log"};
    const Outcome outcome =
        run("ping ofa-v2-tcp --to 127.0.0.1,127.0.0.2 --to raw:12,127.0.0.1 --timeout 2 --json 2>messages");
    const auto report = outcome.json();
    EXPECT_TRUE(outcome.status == 1 && report["ok"] == false && report["host"] == host_name() &&
                report["results"].size() == 3 && report["error"] == report["peers"][1]["error"])
        << report;
    ASSERT_EQ(report["peers"].size(), 4U);
    for (const size_t sound : {0, 3})
        EXPECT_TRUE(report["peers"][sound]["ok"] == true && report["peers"][sound]["results"].size() == 3) << report;
    EXPECT_TRUE(matches(report["peers"][1]["error"],
                        "^cannot connect to 127.0.0.2 qualifier 7471 on ofa-v2-tcp: nothing listens"))
        << report;
    EXPECT_TRUE(contains(contents(folder / "messages"), "2 of 4 hosts failed: 127.0.0.2, raw:12"));
}

TEST_F(Datctl, PingWaitsForAServerThatIsLateAndSaysNothingOfItsTries) {
    for (const std::string adapter : {"ofa-v2-shm", "ofa-v2-tcp"}) {
        const Outcome outcome = shell("adapter=" + adapter +
                                      "; (sleep 1; timeout 20 $DATCTL ping $adapter --serve --once) >/dev/null & "
                                      "$DATCTL ping $adapter --to 127.0.0.1 2>&1; status=$?; wait; exit $status");
        EXPECT_TRUE(outcome.status == 0 && !contains(outcome.output, "cannot connect")) << outcome.output;
    }
}

TEST_F(Datctl, NoTestOfAnAdapterPassesOnAStandIn) {
    const TemporaryConf conf{conf_line("card", "libdaplofa.so.2", "ib9 0")};
    for (const std::string command : {"ping", "perf", "info", "selftest"}) {
        const Outcome outcome = run(command + " card --json 2>/dev/null", "DAPL_FALLBACK=ofa-v2-shm");
        EXPECT_TRUE(outcome.status == 1 && contains(outcome.json()["error"], "cannot open card: ")) << outcome.output;
    }
}

TEST_F(Datctl, PingGivesUpAfterItsTimeoutOnAServerThatDoesNotAcceptOrDoesNotAnswer) {
    const auto error_of = [&](const Remote& remote) {
        const std::string qualifier = std::to_string(remote.card.qualifier);
        const Outcome outcome =
            run("ping ofa-v2-shm --json --timeout 0.3 --to 127.0.0.1 2>/dev/null --qualifier " + qualifier,
                "timeout 15 env");
        EXPECT_TRUE(outcome.status == 1 && contains(outcome.output, "127.0.0.1 qualifier " + qualifier))
            << outcome.output;
        return outcome.json()["error"];
    };
    EXPECT_TRUE(contains(error_of(Remote{[](Node& /*node*/, Buffer& /*memory*/) {}}), "the connect timed out"));
    EXPECT_TRUE(contains(error_of(Remote{[](Node& node, Buffer& /*memory*/) {
                             DAT_RMR_TRIPLET areas{0, UINT32_MAX, 0};
                             must(dat_cr_accept(node.next_request(), node.ep, sizeof areas, &areas));
                         }}),
                         "the server has stopped answering"));
}

TEST_F(Datctl, EveryFailureIsJsonWithItsCauseInWords) {
    const Serving server{"ofa-v2-shm", folder / "log"};
    for (const auto& [arguments, cause] :
         {std::pair{"ping nonesuch", "cannot open nonesuch: there is no such name"},
          {"info nonesuch", "cannot open nonesuch: there is no such name"},
          {"perf nonesuch --to 127.0.0.1", "cannot open nonesuch: there is no such name"},
          {"perf ofa-v2-shm --to 127.0.0.1 --timeout 0.5 --qualifier 9",
           "127.0.0.1 qualifier 9 on ofa-v2-shm: nothing"},
          {"ping ofa-v2-shm --serve", "127.0.0.1 qualifier 7471 on ofa-v2-shm: another program listens"}}) {
        const Outcome outcome = run(std::string{arguments} + " --json 2>messages");
        const auto report = outcome.json();
        EXPECT_TRUE(outcome.status == 1 && report["ok"] == false && report["host"] == host_name() &&
                    contains(report["error"], cause))
            << report;
        EXPECT_EQ(contents(folder / "messages"), "datctl: " + report["error"].get<std::string>() + '\n');
    }
    EXPECT_TRUE(
        contains(run("ping ofa-v2-shm --to 127.0.0.1 --timeout 0.5 --qualifier 9 2>&1", "DAPL_LOG=silent").output,
                 "cannot connect to 127.0.0.1 qualifier 9 on ofa-v2-shm: nothing listens"));
}

}  // namespace
}  // namespace test
