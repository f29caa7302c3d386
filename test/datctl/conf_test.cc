// datctl conf. It needs a network namespace of its own.
#include "test/datctl/command.h"

namespace test {
namespace {

namespace fs = std::filesystem;

TEST_F(Datctl, ConfPutsTheBestFabricFirstAndOnlyWhatOpensInForce) {
    add_port("roce0", "4: ACTIVE", "Ethernet", "10");
    put("class/infiniband/roce0/ports/1/gid_attrs/ndevs/0", "eth7\n");
    add_port("ib0", "4: ACTIVE");
    put("class/infiniband/ib0/device/net/lo/dev_port", "0\n");
    const Outcome outcome = run("conf", "LD_PRELOAD=\"$LD_PRELOAD libtest-device.so\" DAPL_SCM_NETDEV=lo");
    std::istringstream lines{outcome.output};
    std::vector<std::string> names;
    for (std::string line; std::getline(lines, line);) {
        if (line[0] != '#') names.push_back(line.substr(0, line.find(' ')));
    }
    EXPECT_EQ(names, (std::vector<std::string>{"ofa-v2-ib0-1", "ofa-v2-lo", "ofa-v2-ib0-1u", "ofa-v2-roce0-1",
                                               "ofa-v2-roce0-1u", "ofa-v2-shm"}));
    EXPECT_TRUE(contains(outcome.output, "no network interface \"eth7\"")) << outcome.output;
}

TEST_F(Datctl, EfaGetsNoVerbsLineAndCheckSaysWhy) {
    add_port("efa_0", "4: ACTIVE", "Unknown");
    const std::string on_test_device = "LD_PRELOAD=\"$LD_PRELOAD libtest-device.so\" DAPL_SCM_NETDEV=lo";
    EXPECT_FALSE(contains(run("conf", on_test_device).output, "efa_0"));
    const TemporaryConf conf{conf_line("efa", "libdaploscm.so.2", "efa_0 1")};
    const Outcome outcome = run("check efa", on_test_device);
    EXPECT_TRUE(outcome.status == 1 && contains(outcome.output, "efa_0 has no RC queue pairs")) << outcome.output;
}

TEST_F(Datctl, ConfReplacesAFileOnlyWhenAskedAndKeepsEveryEarlierOne) {
    put("real.conf", "first");
    fs::permissions(folder / "real.conf", fs::perms{0640});
    fs::create_symlink("real.conf", folder / "dat.conf");
    const std::string made = run("conf", "DAT_OVERRIDE=dat.conf").output;
    EXPECT_EQ(contents(folder / "dat.conf"), "first");

    EXPECT_EQ(run("conf --write", "DAT_OVERRIDE=dat.conf").status, 0);
    EXPECT_TRUE(contents(folder / "real.conf") == made && fs::is_symlink(folder / "dat.conf"));
    EXPECT_EQ(fs::status(folder / "real.conf").permissions(), fs::perms{0640});
    EXPECT_TRUE(contains(run("conf --write dat.conf").output, "as it would be made"));
    put("real.conf", "second");
    EXPECT_EQ(run("conf --write dat.conf").status, 0);
    EXPECT_EQ(contents(folder / "dat.conf.bak") + contents(folder / "dat.conf.bak.1"), "firstsecond");

    put("real.conf", "");
    const Outcome full = run("conf --write dat.conf 2>&1", "trap '' XFSZ; ulimit -f 0;");
    EXPECT_TRUE(full.status == 1 && contents(folder / "real.conf").empty()) << full.output;
    EXPECT_TRUE(
        contains(run("conf --write absent/dat.conf 2>&1").output, "cannot write absent/dat.conf: No such file"));
}

TEST_F(Datctl, ConfPrefersTheInterfaceOfTheDefaultRoute) {
    const std::string in_namespace =
        "unshare -rn sh -c 'ip link add docker0 type veth peer name uplink && ip link set docker0 up && "
        "ip link set uplink up && ip link set lo up && ip address add 198.51.100.1/24 dev docker0 && "
        "ip address add 192.0.2.1/24 dev uplink && ip route add default dev ";
    if (shell(in_namespace + "uplink'").status != 0) GTEST_SKIP() << "this run cannot make a namespace with a veth";
    for (const std::string interface : {"uplink", "docker0"}) {
        const std::string text = shell(in_namespace + interface + " && $DATCTL conf'").output;
        EXPECT_TRUE(matches(text, "ofa-v2-tcp .*\"" + interface + " 0 tcp\"")) << text;
    }
}

TEST_F(Datctl, ConfKeepsTheLinesThatSomebodyAddedOrChangedIfTheyOpen) {
    const std::string first = "first u1.2 threadsafe default libdaplshm.so.2 dapl.1.2 \"lo 0\" \"\" # for the solver\n";
    const std::string changed = conf_line("ofa-v2-shm", "libdaplshm.so.2", "127.0.0.0/8 0");
    const std::string last = conf_line("last", "libdaplshm.so.2");
    put("dat.conf", "\xEF\xBB\xBF" + first.substr(0, first.size() - 1) + "\r\n" +
                        conf_line("gone", "libdaploscm.so.2", "mlx9_0 1") + changed + "nonsense\n" + last);
    const Outcome outcome = run("conf --write dat.conf");
    EXPECT_TRUE(outcome.status == 0 && contains(outcome.output, "Kept your line: " + changed) &&
                contains(outcome.output, "Left out 2 lines that did not open"))
        << outcome.output;
    const std::string text = contents(folder / "dat.conf");
    EXPECT_EQ(text.substr(text.find("\nfirst") + 1), first + changed + last);
    EXPECT_TRUE(contains(run("conf --write dat.conf").output, "as it would be made"));
    EXPECT_FALSE(contains(run("conf", "DAT_OVERRIDE=dat.conf").output, "last"));
}

}  // namespace
}  // namespace test
