// Each problem that datctl check knows is brought about, and its advice read. It needs a network
// namespace of its own.
#include <regex>

#include "test/datctl/command.h"

namespace test {
namespace {

struct Check : Datctl {
    /// Both forms of the report must give this cause and this fix.
    void expect_advice(const std::string& conf, const char* kind, const std::string& cause, const std::string& fix,
                       int status = 1, const std::string& before = "") const {
        const TemporaryConf file{conf};
        const Outcome text = run("check", before);
        EXPECT_EQ(text.status, status) << text.output;
        EXPECT_TRUE(contains(text.output, cause) && contains(text.output, fix) && !contains(text.output, "\033"))
            << text.output;
        const auto problems = run("check --json", before).json()["problems"];
        EXPECT_TRUE(std::any_of(problems.begin(), problems.end(), [&](const auto& each) {
            return each["kind"] == kind && contains(each["cause"], cause) && contains(each["fix"], fix);
        })) << problems;
    }

    const std::string card_line = conf_line("card", "libdaploscm.so.2", "mlx9_0 1");
};

TEST_F(Check, SoundMachineHasNoProblem) {
    const TemporaryConf conf{shm_line};
    const Outcome outcome = run("check", "DAPL_SHM_SINGLE_COPY=0");  // This machine may have Yama.
    EXPECT_EQ(outcome.status, 0);
    const std::regex report{"reads: " + conf.path() + "\n(passes over: .*\n)?opens: ofa-v2-shm\n"};
    EXPECT_TRUE(std::regex_match(outcome.output, report)) << outcome.output;
}

TEST_F(Check, BadLineOrFile) {
    expect_advice(shm_line + "broken u2.0 nonthreadsafe\n", "bad-line", ".conf:2: ", "man 5 dat.conf");
    expect_advice("", "bad-file", "nowhere: it cannot be read", "DAT_OVERRIDE", 1, "DAT_OVERRIDE=nowhere");
}

TEST_F(Check, MissingLibrary) {
    expect_advice(shm_line + conf_line("lost", "libnone.so.2"), "missing-library", "libnone.so.2", "install it");
}

TEST_F(Check, LibraryOrRegistryOfTheOldStack) {
    const std::string folder = std::getenv("DEBIAN_LIBRARIES");
    if (!std::filesystem::exists(folder + "/libdaploscm.so.2")) GTEST_SKIP() << "Debian's libdapl2 is not installed";
    expect_advice(shm_line + conf_line("old", folder + "/libdaploscm.so.2", "mlx9_0 1"), "old-library",
                  "libdaploscm.so.2 is from the old stack", "remove the old package");
    expect_advice(shm_line, "old-library", "libdat2.so.2 is from the old stack", "LD_LIBRARY_PATH", 1,
                  "LD_PRELOAD=\"$LD_PRELOAD " + folder + "/libdat2.so.2\"");
}

TEST_F(Check, AbsentDeviceIsHarmlessOnlyWhileSomethingOpens) {
    expect_advice(card_line + shm_line, "absent-device", "no RDMA device mlx9_0", "datctl conf --write", 0);
    expect_advice(conf_line("ip", "libdaplofa.so.2", "ib9 0") + shm_line, "absent-device", "no interface ib9",
                  "datctl conf --write", 0);
    expect_advice(conf_line("ip", "libdaplofa.so.2", "lo 0") + shm_line, "absent-device",
                  "no RDMA device lies under lo", "datctl conf", 0);
    expect_advice(conf_line("phi", "libdaplomcm.so.2") + shm_line, "absent-device", "Xeon Phi", "datctl conf", 0);
    add_port("mlx9_1", "4: ACTIVE");
    expect_advice(card_line, "nothing-opens", "this machine has mlx9_1 port 1", "datctl conf");
    expect_advice(conf_line("card", "libdaploscm.so.2", "mlx9_1 2"), "absent-device", "mlx9_1 has no port 2",
                  "datctl conf");
}

TEST_F(Check, SubnetOrPatternThatMatchesNothingIsAnAbsentDeviceAndABadOneIsNot) {
    expect_advice(conf_line("ip", "libdaplshm.so.2", "198.51.100.0/24 0") + shm_line, "absent-device",
                  "no address in 198.51.100.0/24", "datctl conf", 0);
    expect_advice(conf_line("ip", "libdaplshm.so.2", "ib* 0") + shm_line, "absent-device", "ib*", "datctl conf", 0);
    expect_advice(conf_line("ip", "libdaplshm.so.2", "10.0.0.0/40 0") + shm_line, "does-not-open", "is not a subnet",
                  "DAPL_LOG");
}

TEST_F(Check, LineBehindAnotherOfItsNameIsHarmlessOnlyIfThatOneOpens) {
    expect_advice(shm_line + shm_line, "hidden-line", "line 2 is never used: line 1 has", "another name", 0);
    expect_advice(card_line + conf_line("card", "libdaplshm.so.2") + shm_line, "hidden-line", "line 2 is never used",
                  "another name");
}

TEST_F(Check, PortThatIsDownOrHasNoSubnetManager) {
    add_port("mlx9_0", "1: DOWN");
    expect_advice(card_line + shm_line, "port-down", "port 1 of mlx9_0 is DOWN", "check the cable");
    add_port("mlx9_0", "2: INIT");
    expect_advice(card_line + shm_line, "port-down", "port 1 of mlx9_0 is INIT", "subnet manager");
}

TEST_F(Check, InterfaceThatIsDownOrHasNoAddress) {
    if (shell("ip link add bare type veth peer name other").status != 0)
        GTEST_SKIP() << "this run cannot make an interface";
    const std::string conf = conf_line("ip", "libdaplshm.so.2", "bare 0") + shm_line;
    expect_advice(conf, "interface-down", "interface bare is down", "ip link set bare up");
    shell("ip link set bare up");
    expect_advice(conf, "no-address", "interface bare has no IP address", "ip address add");
    shell("ip link delete bare");
}

TEST_F(Check, NoAccessToTheDeviceFiles) {
    add_port("mlx9_0", "4: ACTIVE", "InfiniBand", "100", nullptr);
    expect_advice(card_line + shm_line, "no-access", "mlx9_0 has no device file", "modprobe ib_uverbs");
    add_port("mlx9_0", "4: ACTIVE");
    expect_advice(card_line + shm_line, "no-access", "/dev/infiniband/uverbs999 cannot be opened", "in a container");
}

TEST_F(Check, LowLimitOnDescriptorsAndAnAdapterWithOnlyIpv6AreNoted) {
    expect_advice(shm_line, "few-descriptors", "ulimit -n is 256", "raise it", 0, "ulimit -n 256;");
    if (shell("ip -6 address show lo | grep -q ::1").status != 0) GTEST_SKIP() << "this kernel has no IPv6";
    expect_advice(conf_line("six", "libdaplofi.so.2", "::1 0 tcp"), "only-ipv6", "MVAPICH2", "IPv4 address", 0);
}

TEST_F(Check, AdapterThatOpensAndCannotMakeAnEpDoesNotWork) {
    const std::string without_qps = "LD_PRELOAD=\"$LD_PRELOAD libtest-device.so\" TEST_DEVICE_NO_QPS=1";
    expect_advice(conf_line("card", "libdaplofa.so.2", "127.0.0.6 0"), "no-endpoint", "it cannot make an EP",
                  "datctl ping", 1, without_qps);
}

TEST_F(Check, LowLockedMemoryLimitMattersOnlyWithACard) {
    expect_advice(card_line + shm_line, "absent-device", "mlx9_0", "datctl conf", 0, "ulimit -l 64;");
    add_port("mlx9_0", "4: ACTIVE");
    expect_advice(card_line + shm_line, "locked-memory", "limit is 64 KiB", "memlock unlimited", 1, "ulimit -l 64;");
}

TEST_F(Check, YamaSlowsShmUnlessPeersMayTrace) {
    // It runs the command that follows where /proc/sys/kernel is the folder "kernel".
    const std::string under_yama = R"(unshare -m sh -c 'mount --bind kernel /proc/sys/kernel && exec env "$@"' sh)";
    put("kernel/yama/ptrace_scope", "1\n");
    if (run("--version", under_yama).status != 0) GTEST_SKIP() << "this run cannot make a mount namespace";
    expect_advice(shm_line, "no-single-copy", "ptrace_scope is 1", "DAPL_SHM_PTRACER=1", 0, under_yama);
    const TemporaryConf conf{shm_line};
    EXPECT_FALSE(contains(run("check", under_yama + " DAPL_SHM_PTRACER=1").output, "Yama"));
    put("kernel/yama/ptrace_scope", "2\n");
    EXPECT_TRUE(contains(run("check", under_yama + " DAPL_SHM_PTRACER=1").output, "ptrace_scope is 2"));
    put("kernel/yama/ptrace_scope", "0\n");
    EXPECT_FALSE(contains(run("check", under_yama).output, "Yama"));
}

TEST_F(Check, MisspeltVariableOrBadValue) {
    expect_advice(shm_line, "unknown-setting", "DAPL_ACK_TIMR is not a setting", "did you mean DAPL_ACK_TIMER?", 1,
                  "DAPL_ACK_TIMR=5");
    expect_advice(shm_line, "unknown-setting", "dapl_log is not", "did you mean DAPL_LOG?", 1, "dapl_log=info");
    expect_advice(shm_line, "unknown-setting", "DAPL_SOMETHING_ELSE", "man 7 dapl", 1, "DAPL_SOMETHING_ELSE=1");
    expect_advice(shm_line, "bad-setting", "DAPL_ACK_RETRY=8", "a number from 0 to 7", 1, "DAPL_ACK_RETRY=8");
    expect_advice(shm_line, "bad-setting", "DAPL_IB_MTU=1500", "a power of two from 256 to 4096", 1,
                  "DAPL_IB_MTU=1500");
    expect_advice(shm_line, "bad-setting", "DAPL_LOG=loud", "warn, info or debug", 1, "DAPL_LOG=loud");
    expect_advice(shm_line, "ignored-setting", "DAPL_UCM_TIMER", "unset it", 0, "DAPL_UCM_TIMER=5");
}

TEST_F(Check, NamedAdapterIsJudgedByItself) {
    const TemporaryConf conf{card_line + conf_line("mine", "libdaplshm.so.2") + conf_line("lost", "libnone.so.2") +
                             "broken u2.0\noff u2.0 nonthreadsafe nondefault libdaplshm.so.2 dapl.2.0 \"lo 0\" \"\"\n"};
    for (const std::string sound : {"mine", "ofa-v2-shm"}) {
        const Outcome outcome = run("check --json " + sound);
        const auto report = outcome.json();
        EXPECT_TRUE(outcome.status == 0 && report["ok"] == true && report["host"] == host_name() &&
                    report["adapter"] == sound && report["opens"] == nlohmann::json::array({sound}))
            << report;
    }
    for (const auto& [name, cause] : {std::pair{"card", "no RDMA device mlx9_0"},
                                      {"lost", "libnone.so.2"},
                                      {"off", "switched off"},
                                      {"nonesuch", "no such name"}}) {
        for (const char* before : {"", "DAPL_FALLBACK=ofa-v2-shm"}) {
            const Outcome outcome = run(std::string{"check --json "} + name, before);
            const auto report = outcome.json();
            EXPECT_TRUE(outcome.status == 1 && report["ok"] == false && report["opens"].empty() &&
                        contains(report["problems"].back()["cause"], cause))
                << report;
        }
    }
}

TEST_F(Check, FallbackIsNotedAndMustOpen) {
    expect_advice(shm_line, "fallback", "DAPL_FALLBACK=ofa-v2-shm opens in place of", "unset it", 0,
                  "DAPL_FALLBACK=ofa-v2-shm");
    expect_advice(shm_line, "fallback", "DAPL_FALLBACK=ofa-v2-shm opens in place of", "unset it", 0,
                  "DAPL_FALLBACK=ofa-v2-ib0,ofa-v2-shm");
    expect_advice(shm_line, "bad-setting", "DAPL_FALLBACK=shm does not open", "ofa-v2-shm", 1, "DAPL_FALLBACK=shm");
}

TEST_F(Check, AnyOtherFailureIsGivenInTheLibrarysWords) {
    expect_advice(conf_line("blank", "libdaplshm.so.2", " ") + conf_line("plain", "libm.so.6") + shm_line,
                  "does-not-open", "libm.so.6 is not a DAT provider", "DAPL_LOG=debug");
}

}  // namespace
}  // namespace test
