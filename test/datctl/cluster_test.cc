// datctl cluster, among eight hosts that are network namespaces on one bridge.
#include <fcntl.h>
#include <sched.h>

#include <csignal>

#include "test/datctl/command.h"

namespace test {
namespace {

constexpr int size = 8;

class Cluster : public Datctl {
protected:
    void SetUp() override {
        if (unshare(CLONE_NEWNET) != 0 ||
            shell("ip link add hub type bridge && ip link set hub up && ip link set lo up").status != 0)
            GTEST_SKIP() << "this run cannot make a namespace with a bridge";
        for (int host = 0; host < size; ++host) add_host(host);
    }

    void TearDown() override {
        setns(usual_network_, CLONE_NEWNET);
        close(usual_network_);
    }

    [[nodiscard]] bool runs_on(int host, const std::string& command) const {
        return shell(entering(host) + command).status == 0;
    }

    /// Rank 1's host has the rendezvous.
    void start(int rank, const std::string& options, const std::string& before = "") {
        const std::string command = "cd " + folder.string() + " && PMI_RANK=" + std::to_string(rank) + " PMI_SIZE=8 " +
                                    before + " exec " + entering(rank) +
                                    "$DATCTL cluster ofa-v2-tcp --rendezvous 192.0.2.11 " + options + " >out" +
                                    std::to_string(rank) + " 2>&1";
        ranks.emplace(rank, [&] { execlp("sh", "sh", "-c", command.c_str(), nullptr); });
    }
    void start_all(const std::string& options) {
        for (int rank = 0; rank < size; ++rank) start(rank, options);
    }
    /// Returns once each rank has made its connections.
    void await_connections() const {
        for (int host = 0; host < size; ++host)
            require(eventually([&] { return runs_on(host, "sh -c '[ $(ss -Htn state established | wc -l) -ge 8 ]'"); }),
                    "it connects");
    }

    /// The output, once every rank has ended with that status.
    std::string finish(int status, int printer = 1) {
        for (auto& [rank, child] : ranks)
            EXPECT_EQ(child.wait(), status)
                << "rank " << rank << ": " << contents(folder / ("out" + std::to_string(rank)));
        return contents(folder / ("out" + std::to_string(printer)));
    }
    void expect_only(const char* kind, int rank) {
        const nlohmann::json findings = nlohmann::json::parse(finish(1))["findings"];
        const std::string place = "node" + std::to_string(rank) + " (192.0.2.1" + std::to_string(rank) + ')';
        ASSERT_EQ(findings.size(), 1U) << findings;
        EXPECT_TRUE(findings[0]["kind"] == kind && findings[0]["hosts"] == nlohmann::json::array({place}) &&
                    findings[0]["ranks"] == nlohmann::json::array({rank}))
            << findings;
    }

    std::map<int, Child> ranks;

private:
    [[nodiscard]] std::string entering(int host) const {
        return "nsenter -n -u -t " + std::to_string(hosts_.at(host).pid()) + ' ';
    }

    void add_host(int host) {
        const std::string number = std::to_string(host);
        const Pipe is_apart;
        const auto idle = [&] {
            const std::string name = host == 7 ? "<b>&'7" : "node" + number;
            is_apart.put(unshare(CLONE_NEWNET | CLONE_NEWUTS) == 0 && sethostname(name.data(), name.size()) == 0);
            pause();
        };
        const pid_t process = hosts_.emplace(host, idle).first->second.pid();
        require(is_apart.take<bool>() &&
                    shell("ip link add port" + number + " master hub up type veth peer name eth0 netns " +
                          std::to_string(process))
                            .status == 0 &&
                    runs_on(host, "sh -c 'ip link set lo up && ip address add 192.0.2.1" + number +
                                      "/24 dev eth0 && ip link set eth0 up'"),
                "the host is on the bridge");
    }

    const TemporaryConf only_built_in_{""};
    int usual_network_ = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    std::map<int, Child> hosts_;
};

TEST_F(Cluster, SoundOneWithALateRankPassesAndItsNamesStayTextInTheHeatMap) {
    for (int rank = 1; rank < size; ++rank) start(rank, "--svg map.svg");
    ASSERT_TRUE(
        eventually([&] { return runs_on(1, "sh -c '[ $(ss -Htn state established sport = 7472 | wc -l) = 7 ]'"); }));
    start(0, "--svg map.svg");
    const std::string table = finish(0);
    EXPECT_TRUE(contains(table, "8 ranks on 8 hosts, 28 pairs") &&
                matches(table, "^node3 \\(192.0.2.13\\) +3 +7 +[0-9.]+ +[0-9.]+ +fine$"))
        << table;
    EXPECT_EQ(contents(folder / "out0"), "");
    EXPECT_TRUE(contains(contents(folder / "map.svg"), ">7 &lt;b&gt;&amp;'7 to 3 node3: "));
    EXPECT_EQ(shell("xmllint --noout " + (folder / "map.svg").string()).status, 0);
}

TEST_F(Cluster, HostWithASlowLinkIsNamed) {
    if (!runs_on(5, "tc qdisc add dev eth0 root tbf rate 100mbit burst 64k latency 100ms"))
        GTEST_SKIP() << "this kernel cannot slow a link";
    start_all("--json");
    expect_only("slow", 5);
}

TEST_F(Cluster, HostWithABlockedPortIsNamedWhicheverRankItHas) {
    if (!runs_on(0,
                 "nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule "
                 "inet wall in tcp flags == syn drop'"))
        GTEST_SKIP() << "this kernel has no nftables";
    start_all("--json --timeout 2");
    expect_only("unreachable", 0);
}

TEST_F(Cluster, OneCutLinkBlamesNeitherHost) {
    ASSERT_TRUE(runs_on(2, "ip route add blackhole 192.0.2.14/32"));
    start_all("--timeout 2");
    const std::string table = finish(1);
    EXPECT_TRUE(matches(table, "^unreachable: the link between node2 .* and node4 .*, ranks 2,4: .*cannot connect to"))
        << table;
}

TEST_F(Cluster, RankThatIsKilledInABurnInIsNamed) {
    start_all("--json --duration 2");
    await_connections();
    ranks.erase(6);
    expect_only("died", 6);
}

TEST_F(Cluster, RankThatIsStoppedIsNamedAndHangsNobody) {
    start_all("--json --duration 2 --timeout 2");
    await_connections();
    const auto stopped = ranks.extract(3);
    stopped.mapped().stop();
    expect_only("silent", 3);
}

TEST_F(Cluster, DeathOfTheRankAtTheRendezvousIsNamedByTheOthers) {
    start_all("--duration 60");
    await_connections();
    ranks.erase(1);
    EXPECT_TRUE(contains(finish(1, 4), "rank 1 on node1 at the rendezvous 192.0.2.11 has died"));
}

TEST_F(Cluster, RankThatIsMissingOrHasOnlyAFallbackIsNamedAndTheRestAreTested) {
    for (const int rank : {0, 1, 2, 3, 5, 7}) start(rank, "--json --wait 3");
    start(6, "--json --wait 3", "DAPL_OFI_INTERFACE=ib9 DAPL_FALLBACK=ofa-v2-shm");
    const nlohmann::json report = nlohmann::json::parse(finish(1));
    ASSERT_EQ(report["findings"].size(), 2U) << report;
    EXPECT_TRUE(report["ranks"][4]["state"] == "missing" && report["ranks"][6]["state"] == "failed" &&
                contains(report["ranks"][6]["cause"], "cannot open ofa-v2-tcp") && report["pairs"].size() == 15)
        << report;
}

/// As pdsh starts them: with a size, and no rank. `make soak` gives a size at which the pairs are a sample.
TEST_F(Datctl, ClusterNumbersItsRanksItselfAndMeasuresEachPair) {
    const std::string ranks = std::getenv("CLUSTER_SIZE") != nullptr ? std::getenv("CLUSTER_SIZE") : "5";
    const Outcome outcome =
        shell("for rank in $(seq " + ranks + "); do timeout 500 $DATCTL cluster ofa-v2-tcp --size " + ranks +
              " --rendezvous 127.0.0.1:7000 --json & done; wait");
    const nlohmann::json report = outcome.json();
    const size_t count = std::stoul(ranks);
    EXPECT_TRUE(report["ok"] == true && report["sampled"] == (count > 64)) << report["findings"];
    EXPECT_EQ(report["pairs"].size(), count * std::min<size_t>(count - 1, 63) / 2);
    for (const auto& pair : report["pairs"]) EXPECT_GT(pair["megabytes_per_second"][1], 0) << pair;
}

TEST_F(Datctl, ClusterRefusesAtOnceWhatCannotWork) {
    for (const auto& [arguments, cause] :
         {std::pair{"127.0.0.1", "give --size"},
          {"127.0.0.1:http --size 2", "no port number"},
          {"127.0.0.1 --size 2 --rank 2", "rank 2 is not one of 2"},
          {"127.0.0.1 --size 2 --svg absent/map.svg", "cannot write absent/map.svg"}}) {
        const Outcome outcome = run(std::string{"cluster ofa-v2-shm 2>&1 --rendezvous "} + arguments, "timeout 10 env");
        EXPECT_TRUE(outcome.status == 1 && contains(outcome.output, cause)) << outcome.output;
    }
}

}  // namespace
}  // namespace test
