// A consumer of DAT 1.2 for tests. DAPL_TEST_ADAPTER names its adapter.
#pragma once

#include <dat/udat.h>
#include <gtest/gtest.h>

#include <list>
#include <numeric>

#include "test/support/process.h"

namespace test::v1 {

inline constexpr auto plain = DAT_COMPLETION_DEFAULT_FLAG;

inline constexpr DAT_RETURN failure(DAT_RETURN type, DAT_RETURN subtype = 0) {
    return DAT_CLASS_ERROR | type | subtype;
}

inline void must(DAT_RETURN result, int line = __builtin_LINE()) {
    require(result == DAT_SUCCESS, "line " + std::to_string(line) + " gave " + std::to_string(result));
}

inline const char* adapter_name() {
    const char* chosen = std::getenv("DAPL_TEST_ADAPTER");
    return chosen != nullptr ? chosen : "ofa-v2-shm";
}

inline DAT_EVENT expect_event(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
    // What follows the event shows whether the longer one of DAT 2.0 was written.
    struct {
        DAT_EVENT event;
        uint64_t guard;
    } frame{{}, 0x5AFE};
    DAT_COUNT remaining = 0;
    must(dat_evd_wait(evd, 20'000'000, 1, &frame.event, &remaining));
    require(frame.guard == 0x5AFE && frame.event.event_number == number && frame.event.evd_handle == evd,
            "event " + std::to_string(frame.event.event_number) + " is not the one expected");
    return frame.event;
}

inline DAT_DTO_COMPLETION_EVENT_DATA expect_success(DAT_EVD_HANDLE evd) {
    const auto done = expect_event(evd, DAT_DTO_COMPLETION_EVENT).event_data.dto_completion_event_data;
    require(done.status == DAT_DTO_SUCCESS, "status " + std::to_string(done.status));
    return done;
}

struct Buffer {
    std::vector<uint8_t> bytes;
    DAT_LMR_HANDLE lmr{};
    DAT_LMR_TRIPLET local{};
    DAT_RMR_TRIPLET remote{};

    void fill(uint8_t first) { std::iota(bytes.begin(), bytes.end(), first); }
    [[nodiscard]] std::vector<DAT_LMR_TRIPLET> pieces(size_t count) const {
        std::vector<DAT_LMR_TRIPLET> all(count, local);
        for (size_t index = 0; index < count; ++index) {
            all[index].virtual_address += index * bytes.size() / count;
            all[index].segment_length = (index + 1) * bytes.size() / count - index * bytes.size() / count;
        }
        return all;
    }
};

struct Node {
    explicit Node(const char* name = adapter_name()) {
        must(dat_ia_open(name, 8, &async_events, &ia));
        must(dat_ia_query(ia, nullptr, DAT_IA_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider));
        must(dat_pz_create(ia, &pz));
        must(dat_evd_create(ia, 64, nullptr, DAT_EVD_CR_FLAG, &arrivals));
        must(dat_evd_create(ia, 64, nullptr, DAT_EVD_CONNECTION_FLAG, &connections));
        must(dat_evd_create(ia, 64, nullptr, DAT_EVD_DTO_FLAG, &receives));
        must(dat_evd_create(ia, 64, nullptr, static_cast<DAT_EVD_FLAGS>(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG),
                            &requests));
        must(dat_ep_create(ia, pz, receives, requests, connections, nullptr, &ep));
    }
    ~Node() { dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;

    Buffer& buffer(size_t size) {
        Buffer& made = buffers.emplace_back(Buffer{std::vector<uint8_t>(size)});
        must(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {made.bytes.data()}, size, pz, DAT_MEM_PRIV_ALL_FLAG, &made.lmr,
                            &made.local.lmr_context, &made.remote.rmr_context, &made.local.segment_length,
                            &made.local.virtual_address));
        made.remote.target_address = made.local.virtual_address;
        made.remote.segment_length = size;
        return made;
    }

    [[nodiscard]] DAT_EP_PARAM query() const {
        DAT_EP_PARAM param{};
        must(dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
        return param;
    }

    DAT_CR_ARRIVAL_EVENT_DATA ask(Node& server) const {
        must(dat_psp_create_any(server.ia, &server.qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG, &server.psp));
        must(dat_ep_connect(ep, server.limits.ia_address_ptr, server.qualifier, DAT_TIMEOUT_INFINITE, 0, nullptr,
                            DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
        return expect_event(server.arrivals, DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
    }

    void connect(Node& server) const {
        must(dat_cr_accept(ask(server).cr_handle, server.ep, 0, nullptr));
        expect_event(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    std::list<Buffer> buffers;
    DAT_IA_HANDLE ia{};
    DAT_IA_ATTR limits{};
    DAT_PROVIDER_ATTR provider{};
    DAT_PZ_HANDLE pz{};
    DAT_EVD_HANDLE async_events{};
    DAT_EVD_HANDLE arrivals{};
    DAT_EVD_HANDLE connections{};
    DAT_EVD_HANDLE receives{};
    DAT_EVD_HANDLE requests{};
    DAT_EP_HANDLE ep{};
    DAT_PSP_HANDLE psp{};
    DAT_CONN_QUAL qualifier{};
};

}  // namespace test::v1
