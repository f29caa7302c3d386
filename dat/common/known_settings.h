// Every environment variable that the libraries read, and the values that each takes.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace dat {

inline constexpr std::array log_level_names{"silent", "error", "warn", "info", "debug"};

struct KnownSetting {
    enum class Type { number, power_of_two, level, text, ignored };

    const char* name;
    Type type;
    long lowest{};
    long highest{};
};

inline constexpr auto known_settings = [] {
    using enum KnownSetting::Type;
    constexpr long count = 1L << 24;
    return std::to_array<KnownSetting>({
        {"DAT_OVERRIDE", text},
        {"DAPL_LOG", level},
        {"DAPL_DBG_TYPE", number, 0, UINT32_MAX},
        {"DAT_DBG_TYPE", number, 0, UINT32_MAX},
        {"DAPL_DBG_DEST", number, 0, 3},
        {"DAT_DBG_DEST", number, 0, 3},
        {"DAPL_REPORT_LEAKS", number, 0, 1},
        {"DAPL_CR_BACKLOG", number, 1, 1 << 20},
        {"DAPL_SHARED_OPENS", number, 0, 1},
        {"DAPL_LEGACY_EVENTS", number, 0, 1},

        {"DAPL_MAX_INLINE", number, 0, 65535},
        {"DAPL_WR_MAX", number, 1, INT32_MAX},
        {"DAPL_ACK_TIMER", number, 0, 31},
        {"DAPL_ACK_RETRY", number, 0, 7},
        {"DAPL_RNR_TIMER", number, 0, 31},
        {"DAPL_RNR_RETRY", number, 0, 7},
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
        {"DAPL_UCM_QP_SIZE", number, 0, count},
        {"DAPL_UCM_CQ_SIZE", number, 0, count},
        {"DAPL_NETWORK_NODES", number, 0, count},
        {"DAPL_NETWORK_PPN", number, 0, count},
        {"DAPL_NETWORK_PROCESS_NUM", number, 0, count},
        {"DAPL_NETWORK_TRESHOLD", number, 0, count},

        {"DAPL_SHM_SINGLE_COPY", number, 0, 1},
        {"DAPL_SHM_PTRACER", number, 0, 1},
        {"DAPL_SHM_SPIN_US", number, 0, 1'000'000},
        {"DAPL_OFI_TIMEOUT_MS", number, 0, INT32_MAX},

        {"DAPL_DBG_LEVEL", ignored},
        {"DAPL_DBG_SYS_MEM", ignored},
        {"DAT_DBG_LEVEL", ignored},
        {"DAPL_MAX_CM_RESPONSE_TIME", ignored},
        {"DAPL_MAX_CM_RETRIES", ignored},
        {"DAPL_UCM_TIMER", ignored},
        {"DAPL_UCM_TX_BURST", ignored},
        {"DAPL_UCM_ENTRY_BITS", ignored},
        {"DAPL_UCM_ARRAY_BITS", ignored},
    });
}();

/// Null for a name that is not one of them.
constexpr const KnownSetting* find_setting(std::string_view name) {
    for (const KnownSetting& each : known_settings) {
        if (name == each.name) return &each;
    }
    return nullptr;
}

}  // namespace dat
