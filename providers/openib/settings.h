// The environment variables that the openib providers read, or that only the reference does.
#pragma once

#include "dat/common/settings.h"

namespace dapl::openib {

inline constexpr auto known_settings = [] {
    using enum dat::KnownSetting::Type;
    constexpr long count = 1L << 24;
    return std::to_array<dat::KnownSetting>({
        {"DAPL_MAX_INLINE", number, 0, 65535},
        {"DAPL_WR_MAX", number, 1, INT32_MAX},
        {"DAPL_ACK_TIMER", number, 0, 31},
        {"DAPL_ACK_RETRY", number, 0, 7},
        {"DAPL_RNR_TIMER", number, 0, 31},
        {"DAPL_RNR_RETRY", number, 0, 7},
        {"DAPL_FORK_SAFE", number, 0, 1},
        {"DAPL_IB_MTU", power_of_two, 256, 4096},
        {"DAPL_IB_SL", number, 0, 15},
        {"DAPL_IB_PKEY", number, 0, 0xFFFF},
        {"DAPL_IB_GID_INDEX", number, 0, 255},
        {"DAPL_GLOBAL_ROUTING", number, 0, 255},
        {"DAPL_HOP_LIMIT", number, 0, 255},
        {"DAPL_TCLASS", number, 0, 255},
        {"DAPL_CM_ARP_TIMEOUT_MS", number, 1, INT32_MAX},
        {"DAPL_CM_ARP_RETRY_COUNT", number, 0, INT32_MAX},
        {"DAPL_CM_ROUTE_TIMEOUT_MS", number, 1, INT32_MAX},
        {"DAPL_CM_ROUTE_RETRY_COUNT", number, 0, INT32_MAX},
        {"DAPL_CM_TOS", number, 0, 255},
        {"DAPL_SCM_NETDEV", text},
        {"DAPL_UCM_RETRY", number, 0, count},
        {"DAPL_UCM_DREQ_RETRY", number, 0, count},
        {"DAPL_UCM_REP_TIME", number, 1, INT32_MAX},
        {"DAPL_UCM_RTU_TIME", number, 1, INT32_MAX},
        {"DAPL_UCM_DREP_TIME", number, 1, INT32_MAX},
        {"DAPL_UCM_WAIT_TIME", number, 1, INT32_MAX},
        {"DAPL_UCM_KEEPALIVE_S", number, 0, 86400},
        {"DAPL_UCM_QP_SIZE", number, 0, count},
        {"DAPL_UCM_CQ_SIZE", number, 0, count},
        {"DAPL_NETWORK_NODES", number, 0, count},
        {"DAPL_NETWORK_PPN", number, 0, count},
        {"DAPL_NETWORK_PROCESS_NUM", number, 0, count},
        {"DAPL_NETWORK_TRESHOLD", number, 0, count},
        {"DAPL_MAX_CM_RESPONSE_TIME", ignored},
        {"DAPL_MAX_CM_RETRIES", ignored},
        {"DAPL_UCM_TIMER", ignored},
        {"DAPL_UCM_TX_BURST", ignored},
        {"DAPL_UCM_ENTRY_BITS", ignored},
        {"DAPL_UCM_ARRAY_BITS", ignored},
    });
}();
using SettingName = dat::NameIn<known_settings>;

inline long setting(SettingName name, long fallback) { return dat::setting(name, fallback); }

}  // namespace dapl::openib
