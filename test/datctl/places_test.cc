// Which dat.conf is read where a system has several. Each command sees an /etc of the test's own.
#include "test/datctl/command.h"

namespace test {
namespace {

const std::string version1_line = "OpenIB-shm u1.2 nonthreadsafe default libdaplshm.so.2 dapl.1.2 \"lo 0\" \"\"\n";

struct Places : Datctl {
    void SetUp() override {
        std::filesystem::create_directories(folder / "etc");
        if (with_own_etc("true").status != 0) GTEST_SKIP() << "this run cannot make a mount namespace";
        if (access(DAT_SYSCONFDIR "/dat.conf", F_OK) == 0 && std::string{DAT_SYSCONFDIR} != "/etc")
            GTEST_SKIP() << DAT_SYSCONFDIR "/dat.conf is installed, and comes first";
    }

    [[nodiscard]] Outcome with_own_etc(const std::string& command) const {
        return shell("unshare -rm sh -c 'mount --bind " + (folder / "etc").string() + " /etc && env -u DAT_OVERRIDE " +
                     command + "'");
    }

    [[nodiscard]] Outcome datctl(const std::string& arguments) const {
        return with_own_etc(std::string{std::getenv("DATCTL")} + ' ' + arguments);
    }

    [[nodiscard]] bool opens(const char* library, const char* adapter) const {
        return with_own_etc(std::string{"test/loader "} + library + ' ' + adapter).status == 0;
    }
};

TEST_F(Places, RedHatHasAFileForEachVersion) {
    for (const std::string etc : {"/etc/ofed", "/etc/rdma"}) {
        put('.' + etc + "/dat.conf", conf_line("mine", "libdaplshm.so.2"));
        put('.' + etc + "/compat-dapl/dat.conf", version1_line);
        const auto report = datctl("check --json").json();
        EXPECT_EQ(report["file"], etc + "/dat.conf");
        EXPECT_EQ(report["file_of_dat_1_2"], etc + "/compat-dapl/dat.conf");
        EXPECT_EQ(report["opens"], nlohmann::json::array({"mine"}));
    }
    EXPECT_EQ(datctl("check").output,
              "reads: /etc/rdma/dat.conf, and for DAT 1.2 /etc/rdma/compat-dapl/dat.conf\n"
              "passes over: /etc/ofed/dat.conf, /etc/ofed/compat-dapl/dat.conf\nopens: mine\n");
    for (const char* library : {"libdat2.so.2", "libdat.so.1"}) {
        for (const char* adapter : {"mine", "OpenIB-shm", "ofa-v2-shm"})
            EXPECT_TRUE(opens(library, adapter)) << library << ' ' << adapter;
    }
}

TEST_F(Places, DebiansDtestRunsOnRedHatsCardLineWithOnlyTheFallbackSet) {
    if (shell("command -v dtest").status != 0) GTEST_SKIP() << "dapl2-utils is not installed";
    if (std::filesystem::exists("/sys/class/net/ib0")) GTEST_SKIP() << "this machine has an ib0";
    put("etc/rdma/dat.conf", conf_line("ofa-v2-mlx4_0-1", "libdaploscm.so.2", "mlx4_0 1") +
                                 conf_line("ofa-v2-ib0", "libdaplofa.so.2", "ib0 0"));
    const std::string dtest = " OUT=" + folder.string() + " $SOURCE/test/tools/stock-tools ofa-v2-ib0 127.0.0.1 dtest";
    EXPECT_NE(with_own_etc(dtest).status, 0);
    EXPECT_TRUE(contains(contents(folder / "ofa-v2-ib0.dtest.server"), "set DAPL_FALLBACK="));
    for (const std::string fallback : {"ofa-v2-shm", "ofa-v2-tcp"}) {
        EXPECT_EQ(with_own_etc(("DAPL_FALLBACK=" + fallback).append(dtest)).status, 0);
        const std::string log = contents(folder / "ofa-v2-ib0.dtest.client");
        EXPECT_TRUE(contains(log, "opened " + fallback + " in place of ofa-v2-ib0")) << log;
    }
}

TEST_F(Places, FileThatEarlierReleasesReadComesFirst) {
    put("etc/dat.conf", conf_line("first", "libdaplshm.so.2"));
    put("etc/rdma/dat.conf", conf_line("second", "libdaplshm.so.2"));
    put("etc/rdma/compat-dapl/dat.conf", version1_line);
    EXPECT_EQ(datctl("check").output,
              "reads: /etc/dat.conf\npasses over: /etc/rdma/dat.conf, /etc/rdma/compat-dapl/dat.conf\nopens: first\n");
    for (const char* library : {"libdat2.so.2", "libdat.so.1"}) {
        EXPECT_TRUE(opens(library, "first")) << library;
        EXPECT_FALSE(opens(library, "second")) << library;
    }
}

}  // namespace
}  // namespace test
