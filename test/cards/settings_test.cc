// Each setting of the verbs providers, as the QP of a connection shows it.
#include "test/cards/fixtures.h"

namespace test {
namespace {

struct QpSetting {
    const char* name;
    const char* device;  ///< As dat.conf names it.
    int (*read)(const ibv_qp_attr&);
    const char* good;
    int if_good;
    const char* bad;
    int if_unset;
};

#define FIELD(name) [](const ibv_qp_attr& attributes) { return static_cast<int>(attributes.name); }

const std::array qp_settings{
    QpSetting{"DAPL_IB_PKEY", "ib0 1", FIELD(pkey_index), "0x8001", 1, "0x8002", 0},
    QpSetting{"DAPL_IB_MTU", "ib0 1", FIELD(path_mtu), "1024", IBV_MTU_1024, "1000", IBV_MTU_4096},
    QpSetting{"DAPL_IB_SL", "ib0 1", FIELD(ah_attr.sl), "5", 5, "16", 0},
    QpSetting{"DAPL_GLOBAL_ROUTING", "ib0 1", FIELD(ah_attr.is_global), "1", 1, "-1", 0},
    QpSetting{"DAPL_IB_GID_INDEX", "mlx5_0 1", FIELD(ah_attr.grh.sgid_index), "2", 2, "99", 3},
    QpSetting{"DAPL_HOP_LIMIT", "roce0 1", FIELD(ah_attr.grh.hop_limit), "4", 4, "256", 255},
    QpSetting{"DAPL_TCLASS", "roce0 1", FIELD(ah_attr.grh.traffic_class), "106", 106, "ef", 0},
    QpSetting{"DAPL_ACK_TIMER", "ib0 1", FIELD(timeout), "22", 22, "32", 20},
    QpSetting{"DAPL_ACK_RETRY", "ib0 1", FIELD(retry_cnt), "3", 3, "8", 7},
    QpSetting{"DAPL_RNR_TIMER", "ib0 1", FIELD(min_rnr_timer), "20", 20, "32", 12},
    QpSetting{"DAPL_RNR_RETRY", "ib0 1", FIELD(rnr_retry), "3", 3, "8", 7},
};

/// The parameter is a library.
struct Settings : OnTestDevice, testing::WithParamInterface<std::string> {
    /// Connects two EPs under a setting, and returns the attributes of the active side's QP.
    static ibv_qp_attr attributes_with(const char* name, const char* value, bool is_bad) {
        const Setting setting{name, value};
        ibv_qp_attr attributes{};
        const std::string log = log_of([&] {
            Node node{"card"};
            connect(node, node.make_ep(), node, node.ep);
            attributes = device::newest_queue_pair().attributes;
        });
        EXPECT_EQ(contains(log, name), is_bad) << name << '=' << value << ": " << log;
        return attributes;
    }
};

TEST_P(Settings, OfThePathReachTheQpOrAreNamedAndIgnored) {
    for (const QpSetting& each : qp_settings) {
        const TemporaryConf conf{conf_line("card", GetParam(), each.device)};
        EXPECT_EQ(each.read(attributes_with(each.name, each.good, false)), each.if_good) << each.name;
        EXPECT_EQ(each.read(attributes_with(each.name, each.bad, true)), each.if_unset) << each.name;
    }
}

TEST_P(Settings, OfInlineDataReachesTheQpOrFallsBackTo64) {
    const TemporaryConf conf{conf_line("card", GetParam(), "ib0 1")};
    EXPECT_EQ(attributes_with("DAPL_MAX_INLINE", "128", false).cap.max_inline_data, 128U);
    EXPECT_EQ(attributes_with("DAPL_MAX_INLINE", "4000", false).cap.max_inline_data, 64U);
    EXPECT_EQ(attributes_with("DAPL_MAX_INLINE", "many", true).cap.max_inline_data,
              contains(GetParam(), "scm") ? 200U : 64U);
}

INSTANTIATE_TEST_SUITE_P(Verbs, Settings, testing::Values("libdaploscm.so.2", "libdaploucm.so.2"));

using CmaSettings = OnTestDevice;

TEST_F(CmaSettings, TypeOfServiceReachesThePath) {
    const Setting service{"DAPL_CM_TOS", "32"};
    Node node{"bnxt_re-cma"};
    connect(node, node.make_ep(), node, node.ep);
    EXPECT_EQ(device::newest_queue_pair().attributes.ah_attr.grh.traffic_class, 32);
}

}  // namespace
}  // namespace test
