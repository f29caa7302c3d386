// The calls of DAT 1.2 that have little or nothing to translate.
#include <dat/dat_registry.h>

#include "test/dat12/node.h"

namespace test::v1 {
namespace {

struct Version1Objects : testing::Test {
    Node client;
    Node server;
};

TEST_F(Version1Objects, DispatcherIsChangedAndFreed) {
    DAT_EVD_HANDLE evd = nullptr;
    DAT_CNO_HANDLE cno = nullptr;
    must(dat_evd_create(client.ia, 4, nullptr, DAT_EVD_SOFTWARE_FLAG, &evd));
    must(dat_cno_create(client.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
    must(dat_evd_modify_cno(evd, cno));
    must(dat_evd_resize(evd, 40));
    DAT_EVD_PARAM param{};
    must(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param));
    EXPECT_EQ(std::pair(param.evd_qlen, param.cno_handle), std::pair(40, cno));

    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    must(dat_evd_set_unwaitable(evd));
    EXPECT_EQ(DAT_GET_TYPE(dat_evd_wait(evd, 0, 1, &event, &remaining)), DAT_INVALID_STATE);
    for (const auto call : {dat_evd_clear_unwaitable, dat_evd_disable, dat_evd_enable}) must(call(evd));
    EXPECT_EQ(DAT_GET_TYPE(dat_evd_wait(evd, 0, 1, &event, &remaining)), DAT_TIMEOUT_EXPIRED);
    must(dat_evd_free(evd));
    must(dat_cno_free(cno));
    EXPECT_EQ(DAT_GET_TYPE(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param)), DAT_INVALID_HANDLE);
}

TEST_F(Version1Objects, HandleKeepsItsTypeAndContext) {
    DAT_PZ_HANDLE zone = nullptr;
    must(dat_pz_create(client.ia, &zone));
    DAT_HANDLE_TYPE type{};
    DAT_CONTEXT context{};
    DAT_PZ_PARAM param{};
    must(dat_set_consumer_context(zone, {.as_64 = 7}));
    must(dat_get_consumer_context(zone, &context));
    must(dat_get_handle_type(zone, &type));
    must(dat_pz_query(zone, DAT_PZ_FIELD_ALL, &param));
    EXPECT_EQ(std::tuple(context.as_64, type, param.ia_handle), std::tuple(7U, DAT_HANDLE_TYPE_PZ, client.ia));
    must(dat_pz_free(zone));
}

TEST_F(Version1Objects, EndpointIsDisconnectedResetAndFreed) {
    client.connect(server);
    DAT_PSP_PARAM point{};
    must(dat_psp_query(server.psp, DAT_PSP_FIELD_ALL, &point));
    EXPECT_EQ(point.conn_qual, server.qualifier);
    must(dat_psp_free(server.psp));

    must(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    must(dat_ep_reset(client.ep));
    DAT_EP_STATE state{};
    DAT_BOOLEAN is_idle{};
    must(dat_ep_get_status(client.ep, &state, &is_idle, &is_idle));
    EXPECT_EQ(state, DAT_EP_STATE_UNCONNECTED);
    must(dat_ep_free(client.ep));
    EXPECT_EQ(DAT_GET_TYPE(dat_ep_get_status(client.ep, &state, &is_idle, &is_idle)), DAT_INVALID_HANDLE);
}

static_assert(DAT_NOT_IMPLEMENTED == 0xFFFF0000 && DAT_PZ_SHAREABLE == 1, "the values of Linux, not of illumos");

TEST_F(Version1Objects, AdapterHandleIsConvertedBothWays) {
    DAT_IA_HANDLE object = nullptr;
    DAT_IA_HANDLE index = nullptr;
    must(dats_get_ia_handle(client.ia, &object));
    must(dats_get_ia_handle(object, &index));
    EXPECT_NE(object, client.ia);
    EXPECT_EQ(index, client.ia);
}

TEST(Version1Registry, ProviderOfItsOwnIsRegisteredAndNeverCalled) {
    DAT_PROVIDER table{};
    table.ia_open_func = [](auto...) -> DAT_RETURN { std::abort(); };
    const DAT_PROVIDER_INFO info{"own", 1, 2, DAT_FALSE};
    must(dat_registry_add_provider(&table, &info));
    EXPECT_EQ(dat_registry_add_provider(&table, &info), failure(DAT_PROVIDER_ALREADY_REGISTERED));
    DAT_EVD_HANDLE async_events = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    EXPECT_EQ(dat_ia_openv(const_cast<char*>("own"), 8, &async_events, &ia, 1, 2, DAT_FALSE),
              failure(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND));
    must(dat_registry_remove_provider(&table, &info));
}

}  // namespace
}  // namespace test::v1
