// The names of old dat.conf files, on a host where udev has renamed the cards and their interfaces.
#include "test/cards/fixtures.h"
#include "test/support/made_up_sysfs.h"

namespace test {
namespace {

constexpr auto cma = "libdaplofa.so.2";
constexpr auto scm = "libdaploscm.so.2";
constexpr auto ucm = "libdaploucm.so.2";
constexpr int ipoib = 32;

/// The new names sort the other way round, and the two families take turns.
struct Renamed : OnTestDevice {
    Renamed() {
        add("mlx4_0", "rocep9s0", "mlx4_core");
        add("mlx5_0", "rocep8s0", "mlx5_core");
        add("mlx5_1", "ibp7s0", "mlx5_core");
        add("mlx4_1", "ibp6s0", "mlx4_core");
    }
    void add(const char* device, const char* name, const char* driver) {
        device::rename(device, name);
        sysfs.add_device(name, driver);
    }

    /// Like "ibp7s0:1".
    static std::string port_of(const std::string& library, const std::string& parameters) {
        const TemporaryConf conf{conf_line("a", library, parameters)};
        const Node node{"a"};
        return node.limits.adapter_name + (':' + node.named("DAT_IB_PORT_NUMBER"));
    }
    static DAT_RETURN try_line(const std::string& parameters) {
        const TemporaryConf conf{conf_line("a", scm, parameters)};
        return try_open("a");
    }

    MadeUpSysfs sysfs;
};

TEST_F(Renamed, CardsAreFoundByTheKernelsNamesInTheKernelsOrder) {
    for (const char* library : {scm, ucm}) {
        EXPECT_EQ(port_of(library, "mlx5_0 1"), "rocep8s0:1");
        EXPECT_EQ(port_of(library, "mlx5_1 1"), "ibp7s0:1");
        EXPECT_EQ(port_of(library, "mlx4_0 2"), "rocep9s0:2");
        EXPECT_EQ(port_of(library, "mlx4_1 1"), "ibp6s0:1");
    }
}

TEST_F(Renamed, ShippedFileConnectsTwoCardsOfEachFamilyUnderTheStockNames) {
    const Setting shipped{"DAT_OVERRIDE", std::getenv("SOURCE") + std::string{"/dat/dat.conf"}};
    for (const auto& [one, other] : {std::pair{"ofa-v2-mlx4_0-2s", "ofa-v2-mlx5_0-1s"},
                                     {"ofa-v2-mlx4_0-1u", "ofa-v2-mlx5_0-1u"},
                                     {"ofa-v2-mlx5_1-1s", "ofa-v2-mlx4_1-2s"}}) {
        Node client{one};
        Node server{other};
        expect_working_connection(client, server);
    }
}

TEST_F(Renamed, ChoiceIsLoggedAtLevelInfo) {
    EXPECT_EQ(log_of([] { port_of(scm, "mlx5_1 1"); }), "");
    const Setting verbose{"DAPL_LOG", "info"};
    EXPECT_TRUE(
        contains(log_of([] { port_of(scm, "mlx5_1 1"); }), "mlx5_1 is the kernel's name for the device ibp7s0"));
}

TEST_F(Renamed, NoCardOfAnotherFamilyOrPlaceStandsIn) {
    for (const char* absent : {"hfi1_0 1", "mlx5_2 1", "mthca0 1"})
        EXPECT_DAT(try_line(absent), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE) << absent;
}

TEST_F(Renamed, BondTakesItsPlaceButACardThatKeptItsNameDoesNot) {
    add("bnxt_re0", "bnxt_re3", "bnxt_en");  // As in a container that has been given only that one.
    EXPECT_DAT(try_line("bnxt_re0 1"), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE);
    add("roce0", "mlx5_bond_0", "mlx5_core");
    EXPECT_EQ(port_of(scm, "mlx5_2 1"), "mlx5_bond_0:1");
}

TEST_F(Renamed, InterfaceIsFoundByTheKernelsNameAndAPartitionDoesNotCount) {
    sysfs.add_interface("ibs3.8001", ipoib, 2, 9);
    sysfs.add_interface("enp1s0", 1, 3);
    sysfs.add_interface("lo", ipoib, 10);  // It stands for a renamed one, since the test device has its address.
    sysfs.add_interface("ibs3", ipoib, 9);
    EXPECT_EQ(port_of(cma, "ib1 0"), "ib0:1");
    EXPECT_ANY_THROW(port_of(cma, "ib2 0"));
}

TEST_F(Renamed, PatternOrDefaultTakesTheFirstActivePort) {
    EXPECT_EQ(port_of(scm, "default"), "ib0:1");
    EXPECT_EQ(port_of(ucm, "mlx5_* 1"), "rocep8s0:1");
    EXPECT_EQ(port_of(scm, "ibp* 0"), "ibp7s0:1");
    EXPECT_EQ(port_of(scm, "default 2"), "rocep9s0:2");
    for (const char* device : {"ib0", "roce0", "mlx4_0", "mlx5_0"}) device::set_port_state({device}, IBV_PORT_DOWN);
    EXPECT_EQ(port_of(scm, "default 0"), "rocep9s0:2") << "iWARP is passed over too";
    EXPECT_EQ(port_of(ucm, "mlx5_*"), "ibp7s0:1");
}

TEST_F(Renamed, PatternWhosePortsAreAllDownIsNotAbsent) {
    for (const char* device : {"mlx5_0", "mlx5_1"}) device::set_port_state({device}, IBV_PORT_DOWN);
    EXPECT_DAT(try_line("mlx5_* 1"), DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
    for (const char* absent : {"hfi1_* 1", "cxgb4_* 1", "mlx5_* 2"})
        EXPECT_DAT(try_line(absent), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE) << absent;
}

TEST_F(Renamed, FallbackListGoesOnOnlyPastWhatIsAbsent) {
    const TemporaryConf conf{conf_line("hfi1", scm, "hfi1_0 1") + conf_line("card", scm, "mlx5_1 1")};
    const Setting fallback{"DAPL_FALLBACK", "hfi1,card, ofa-v2-shm"};
    EXPECT_STREQ(Node{"unknown"}.limits.adapter_name, "ibp7s0");
    device::set_port_state({"mlx5_1"}, IBV_PORT_DOWN);
    const std::string log =
        log_of([] { EXPECT_DAT(try_open("unknown"), DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED); });
    EXPECT_TRUE(contains(log, "Nor does DAPL_FALLBACK=card open: port 1 of ibp7s0 is down")) << log;
    device::rename("mlx5_1", "gone");
    EXPECT_STREQ(Node{"unknown"}.limits.adapter_name, "shm");
}

TEST_F(Renamed, AdvisedLineOpens) {
    std::string log;
    {
        const TemporaryConf conf{conf_line("old", ucm, "hfi1_0 1")};
        log = log_of([] { EXPECT_NE(try_open("old"), DAT_SUCCESS); });
    }
    const TemporaryConf advised{log.substr(log.find("dat.conf: ") + 10)};
    EXPECT_EQ(Node{"old"}.named("DAT_IB_PROVIDER_NAME"), "UCM") << log;
}

}  // namespace
}  // namespace test
