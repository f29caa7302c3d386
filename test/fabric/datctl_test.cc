// datctl on the fabric carrier. DAPL_TEST_ADAPTER names an adapter on it.
#include "test/datctl/command.h"

namespace test {
namespace {

/// It needs the strict stand-in for libfabric, which has these three providers.
struct StrictFabricConf : Datctl {
    void add_card(const std::string& device, const std::string& driver, const char* link) const {
        add_port(device, "4: ACTIVE", link);
        std::filesystem::create_directories(folder / "class/infiniband" / device / "device");
        std::filesystem::create_symlink("../" + driver, folder / "class/infiniband" / device / "device/driver");
    }

    /// The names of the lines that are in force, and their parameters.
    [[nodiscard]] std::string offered() const {
        return run("conf | sed -n '/^[^#]/s/ u2.0.* dapl.2.0//p' | tr -d '\"' | xargs", "DAPL_OFI_INTERFACE=lo").output;
    }
};

TEST_F(StrictFabricConf, HasALineForEachFabricOfTheHostBeforeThatForTcp) {
    const std::string rest = "ofa-v2-tcp lo 0 tcp ofa-v2-shm lo 0\n";
    EXPECT_EQ(offered(), rest);
    add_card("rdmap0s6", "efa", "Unknown");
    add_card("rdmap16s6", "efa", "Unknown");
    EXPECT_EQ(offered(), "ofa-v2-efa lo 0 efa " + rest);
    add_card("opap129s0", "hfi1", "InfiniBand");
    put("class/cxi/cxi0/uevent", "");
    EXPECT_EQ(offered(), "ofa-v2-cxi lo 0 cxi ofa-v2-efa lo 0 efa ofa-v2-opx lo 0 opx " + rest);
}

struct FabricDatctl : Datctl {};

TEST_F(FabricDatctl, ListGivesTheProviderAsTheLink) {
    const std::string provider = Node{}.named("DAT_OFI_PROVIDER");
    const TemporaryConf conf{conf_line("mine", "libdaplofi.so.2", "lo 0 " + provider)};
    const Outcome outcome = run("list --json");
    EXPECT_TRUE(contains(outcome.output, "\"link\": \"" + provider + '"')) << outcome.output;
}

TEST_F(FabricDatctl, ClusterPassesOnFourRanks) {
    const nlohmann::json report = shell("for rank in 1 2 3 4; do timeout 100 $DATCTL cluster " + adapter_name() +
                                        " --rendezvous 127.0.0.1:7000 --size 4 --json & done; wait")
                                      .json();
    EXPECT_TRUE(report["ok"] == true && report["pairs"].size() == 6) << report["findings"];
}

}  // namespace
}  // namespace test
