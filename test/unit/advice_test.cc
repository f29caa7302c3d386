// What the registry says when an adapter is absent, on hosts with different cards.
#include "test/support/fixtures.h"
#include "test/support/made_up_sysfs.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

struct Advice : testing::Test {
    static std::string error_for(const std::string& library) {
        const TemporaryConf conf{conf_line("old", library, "absent0 0")};
        const Setting verbose{"DAPL_LOG", "info"};
        return log_of([] { EXPECT_NE(try_open("old"), DAT_SUCCESS); });
    }

    /// What a new process logs that lists the adapters, and then opens these.
    static std::string log_of_program(const std::string& lines, const std::vector<const char*>& names) {
        const TemporaryConf conf{lines};
        return log_of([&] {
            std::vector<char*> arguments{const_cast<char*>("lister")};
            for (const char* name : names) arguments.push_back(const_cast<char*>(name));
            arguments.push_back(nullptr);
            const auto lister = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "lister";
            EXPECT_EQ(Child{[&] { require(execv(lister.c_str(), arguments.data()) == 0, "it runs"); }}.wait(), 0);
        });
    }

    MadeUpSysfs sysfs;
    const std::string card_then_shm = conf_line("card", "libabsent.so") + conf_line("shm", "libdaplshm.so.2");
};

TEST_F(Advice, IsTcpOnlyWhereNoCardWouldDo) {
    EXPECT_TRUE(contains(error_for("libabsent.so"), "set DAPL_FALLBACK=ofa-v2-tcp"));
    sysfs.add_device("usnic_0", "enic", "Unknown");
    EXPECT_TRUE(contains(error_for("libabsent.so"), "usnic_0 port 1 (no RC queue pairs). To run without a card"));
    sysfs.add_device("rdmap0s6", "efa", "Unknown");
    const std::string on_efa = error_for("libabsent.so");
    EXPECT_TRUE(contains(on_efa, "libdaplofi.so.2 dapl.2.0 \"default 0 efa\"") && !contains(on_efa, "DAPL_FALLBACK"))
        << on_efa;
    sysfs.add_device("ibp2s0", "mlx5_core", "InfiniBand", "1: DOWN");
    EXPECT_FALSE(contains(error_for("libabsent.so"), "DAPL_FALLBACK"));
}

TEST_F(Advice, SaysThatACardHasNoDeviceFile) {
    sysfs.put("class/infiniband/ibp2s0/ports/1/link_layer", "InfiniBand");
    sysfs.put("class/infiniband_verbs/uverbs999/ibdev", "ibp2s0");
    EXPECT_TRUE(contains(error_for("libabsent.so"),
                         "ibp2s0 has no file in /dev/infiniband: modprobe ib_uverbs, or in a container"));
}

TEST_F(Advice, NamesTheCardsAndALineForOneThatIsActive) {
    sysfs.add_device("ibp2s0", "mlx5_core", "InfiniBand", "1: DOWN");
    sysfs.add_device("rocep3s0", "bnxt_en", "Ethernet");
    const std::string log = error_for("libabsent.so");
    EXPECT_TRUE(contains(log, "This host has rocep3s0 port 1 (RoCE, ACTIVE), ibp2s0 port 1 (InfiniBand, DOWN). ") &&
                log.ends_with(conf_line("old", "libdaploscm.so.2", "rocep3s0 1")))
        << log;
}

TEST_F(Advice, KeepsTheConnectionManagerAndFitsItsLineOnAHostWithManyCards) {
    for (int card = 0; card < 64; ++card) sysfs.add_device("ibp" + std::to_string(card), "mlx5_core");
    sysfs.put("class/infiniband/ibp0/device/net/ibs1/dev_port", "0");
    const std::string log = error_for("/absent/libdaplofa.so.2");
    EXPECT_TRUE(contains(log, " and 60 more. ") && log.ends_with(conf_line("old", "libdaplofa.so.2", "ibs1 0"))) << log;
}

TEST_F(Advice, ForALibraryOfDat12OnADat20LineIsItsSuccessor) {
    const std::string log = error_for("/absent/libdaplcma.so.1");
    EXPECT_TRUE(contains(log, "name libdaplofa.so.2 in its place") && !contains(log, "DAPL_FALLBACK")) << log;
}

TEST_F(Advice, ProgramThatTriesAdaptersInTurnIsWarnedOnceThatItMissesACard) {
    sysfs.add_device("ibp2s0", "mlx5_core", "InfiniBand", "1: DOWN");
    EXPECT_EQ(log_of_program(card_then_shm, {"card", "shm"}), "");
    sysfs.add_device("ibp3s0", "mlx5_core");
    for (const std::string& lines : {card_then_shm, conf_line("shm", "libdaplshm.so.2")}) {
        const std::string log = log_of_program(lines, {"card", "shm", "shm"});
        EXPECT_TRUE(contains(log, "opened shm, which uses no RDMA card. This host has ibp3s0") &&
                    std::ranges::count(log, '\n') == 1)
            << log;
    }
    EXPECT_EQ(log_of_program(card_then_shm, {"shm"}), "") << "it has been told which to open";
}

}  // namespace
}  // namespace test
