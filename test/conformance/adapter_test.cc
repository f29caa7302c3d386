#include <sys/mman.h>
#include <sys/resource.h>

#include "dat/common/newer_linux.h"
#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test {
namespace {

using Adapter = OneNode;
using Memory = OneNode;

TEST_F(Adapter, ReportsItsAttributes) {
    DAT_EVD_HANDLE async_events = nullptr;
    must(dat_ia_query(node.ia, &async_events, 0, nullptr, 0, nullptr));
    EXPECT_EQ(async_events, node.async_events);
    EXPECT_EQ(node.provider.provider_name, adapter_name());
    EXPECT_EQ(node.provider.dapl_version_major, 2U);
    EXPECT_GE(node.provider.max_private_data_size, 56);
    EXPECT_GE(std::stoi(node.named("DAT_IB_TRANSPORT_MTU")), 256);
    EXPECT_EQ(node.defaults().max_request_iov, std::min(16, node.limits.max_iov_segments_per_dto));

    EXPECT_BAD_ARGUMENT(dat_ia_query(node.ia, nullptr, ~0ULL, &node.limits, 0, nullptr), 3);
    EXPECT_BAD_ARGUMENT(dat_ia_query(node.ia, nullptr, DAT_IA_FIELD_ALL, nullptr, 0, nullptr), 4);
    EXPECT_BAD_ARGUMENT(dat_ia_query(node.ia, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, nullptr), 6);
}

TEST_F(Adapter, RefusesBadArgumentsToOpenAndClose) {
    const std::string name = adapter_name();
    DAT_EVD_HANDLE async_events = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    EXPECT_BAD_ARGUMENT(dat_ia_open(nullptr, 8, &async_events, &ia), 1);
    EXPECT_BAD_ARGUMENT(dat_ia_open(name.c_str(), 0, &async_events, &ia), 2);
    EXPECT_BAD_ARGUMENT(dat_ia_open(name.c_str(), 8, nullptr, &ia), 3);
    EXPECT_BAD_ARGUMENT(dat_ia_open(name.c_str(), 8, &async_events, nullptr), 4);
    EXPECT_DAT(dat_ia_open(name.c_str(), 8, &node.receives, &ia), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_ASYNC);
    EXPECT_BAD_ARGUMENT(dat_ia_close(node.ia, static_cast<DAT_CLOSE_FLAGS>(7)), 2);
}

TEST_F(Adapter, GracefulCloseWaitsForEveryObjectAndNamesThem) {
    const std::string log = log_of([&] {
        EXPECT_DAT(dat_ia_close(node.ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE, DAT_INVALID_STATE_IA_IN_USE);
    });
    EXPECT_TRUE(contains(log, "1 EP, 4 EVD, 1 PZ")) << log;

    must(dat_ep_free(node.ep));
    for (auto* evd : {node.arrivals, node.connections, node.receives, node.requests}) must(dat_evd_free(evd));
    must(dat_pz_free(node.pz));
    EXPECT_DAT(dat_ia_close(node.ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_SUCCESS);
    EXPECT_DAT(dat_ia_close(std::exchange(node.ia, nullptr), DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE,
               DAT_INVALID_HANDLE_IA);
}

TEST_F(Adapter, SharesAsyncAndConnectionEventsWithAnotherHandle) {
    DAT_EVD_HANDLE async_events = node.async_events;
    DAT_IA_HANDLE ia = nullptr;
    DAT_PZ_HANDLE pz = nullptr;
    DAT_EP_HANDLE ep = nullptr;
    must(dat_ia_open(adapter_name().c_str(), 0, &async_events, &ia));
    must(dat_pz_create(ia, &pz));
    must(dat_ep_create(ia, pz, nullptr, nullptr, node.connections, nullptr, &ep));
    EXPECT_EQ(async_events, node.async_events);

    node.start_connect(ep, node);
    must(dat_cr_reject(node.next_request(), 0, nullptr));
    EXPECT_EQ(
        expect_event(node.connections, DAT_CONNECTION_EVENT_PEER_REJECTED).event_data.connect_event_data.ep_handle, ep);

    // The handle whose EVDs are shared may go first.
    must(dat_ep_reset(ep));
    node.start_connect(ep, node);
    node.close();
    EXPECT_DAT(dat_ep_free(ep), DAT_SUCCESS);
    must(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
}

TEST_F(Adapter, EveryHandleHasATypeAndAContext) {
    DAT_RSP_HANDLE rsp = nullptr;
    must(dat_rsp_create(node.ia, node.free_qualifier(), node.make_ep(), node.arrivals, &rsp));
    node.listen();
    node.start_connect(node.ep, node);
    std::vector<std::pair<DAT_HANDLE, DAT_HANDLE_TYPE>> handles{{node.ia, DAT_HANDLE_TYPE_IA},
                                                                {node.pz, DAT_HANDLE_TYPE_PZ},
                                                                {node.receives, DAT_HANDLE_TYPE_EVD},
                                                                {node.ep, DAT_HANDLE_TYPE_EP},
                                                                {node.psp, DAT_HANDLE_TYPE_PSP},
                                                                {node.buffer(8).lmr, DAT_HANDLE_TYPE_LMR},
                                                                {node.next_request(), DAT_HANDLE_TYPE_CR},
                                                                {rsp, DAT_HANDLE_TYPE_RSP}};
    const auto made = [&](DAT_HANDLE_TYPE type) { return &handles.emplace_back(nullptr, type).first; };
    must(dat_cno_create(node.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, made(DAT_HANDLE_TYPE_CNO)));
    sockaddr_in6 anywhere{};
    anywhere.sin6_family = node.limits.ia_address_ptr->sa_family;
    DAT_COMM comm{anywhere.sin6_family, SOCK_STREAM, 0};
    must(dat_csp_create(node.ia, &comm, reinterpret_cast<sockaddr*>(&anywhere), node.arrivals,
                        made(DAT_HANDLE_TYPE_CSP)));
    DAT_SRQ_ATTR shared{4, 1, 0};
    if (node.limits.max_srqs > 0) must(dat_srq_create(node.ia, node.pz, &shared, made(DAT_HANDLE_TYPE_SRQ)));
    if (node.limits.max_rmrs > 0) must(dat_rmr_create(node.pz, made(DAT_HANDLE_TYPE_RMR)));

    for (const auto& [handle, expected] : handles) must(dat_set_consumer_context(handle, cookie(100 + expected)));
    for (const auto& [handle, expected] : handles) {
        DAT_HANDLE_TYPE type{};
        DAT_CONTEXT context{};
        must(dat_get_handle_type(handle, &type));
        must(dat_get_consumer_context(handle, &context));
        EXPECT_EQ(type, expected);
        EXPECT_EQ(context.as_64, 100U + expected);
    }
    EXPECT_BAD_ARGUMENT(dat_get_handle_type(node.ep, nullptr), 2);
    EXPECT_BAD_ARGUMENT(dat_get_consumer_context(node.ep, nullptr), 2);
    EXPECT_DAT(dat_set_consumer_context(nullptr, {}), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
}

/// Calls `function` with this first handle, and zero for everything else.
template <class... Rest>
DAT_RETURN call_with(DAT_RETURN (*function)(DAT_HANDLE, Rest...), DAT_HANDLE handle) {
    return function(handle, Rest{}...);
}

TEST_F(Adapter, EveryCallRefusesANullOrWrongHandle) {
    const auto check = [&](DAT_RETURN_SUBTYPE subtype, auto... functions) {
        DAT_HANDLE other_object = subtype == DAT_INVALID_HANDLE_PZ ? node.ep : node.pz;
        for (DAT_HANDLE handle :
             {DAT_HANDLE_NULL, other_object, subtype == DAT_INVALID_HANDLE_IA ? node.ep : node.ia}) {
            for (const DAT_RETURN actual : {call_with(functions, handle)...})
                EXPECT_DAT(actual, DAT_INVALID_HANDLE, subtype);
        }
    };
    check(DAT_INVALID_HANDLE_IA, dat_ia_query, dat_ia_close, dat_pz_create, dat_lmr_create, dat_lmr_sync_rdma_read,
          dat_lmr_sync_rdma_write, dat_evd_create, dat_cno_create, dat_cno_fd_create, dat_psp_create,
          dat_psp_create_any, dat_rsp_create, dat_csp_create, dat_ep_create, dat_ep_create_with_srq, dat_srq_create);
    check(DAT_INVALID_HANDLE_PZ, dat_pz_query, dat_pz_free, dat_rmr_create, dat_rmr_create_for_ep);
    check(DAT_INVALID_HANDLE_LMR, dat_lmr_query, dat_lmr_free);
    check(DAT_INVALID_HANDLE_RMR, dat_rmr_query, dat_rmr_bind, dat_rmr_free);
    check(DAT_INVALID_HANDLE1, dat_evd_query, dat_evd_modify_cno, dat_evd_enable, dat_evd_disable,
          dat_evd_set_unwaitable, dat_evd_clear_unwaitable, dat_evd_wait, dat_evd_dequeue, dat_evd_resize,
          dat_evd_post_se, dat_evd_free);
    check(DAT_INVALID_HANDLE_CNO, dat_cno_modify_agent, dat_cno_query, dat_cno_wait, dat_cno_trigger, dat_cno_free);
    check(DAT_INVALID_HANDLE_PSP, dat_psp_query, dat_psp_free);
    check(DAT_INVALID_HANDLE_RSP, dat_rsp_query, dat_rsp_free);
    check(DAT_INVALID_HANDLE_CSP, dat_csp_query, dat_csp_free);
    check(DAT_INVALID_HANDLE_CR, dat_cr_query, dat_cr_accept, dat_cr_reject, dat_cr_handoff);
    check(DAT_INVALID_HANDLE_SRQ, dat_srq_query, dat_srq_post_recv, dat_srq_resize, dat_srq_set_lw, dat_srq_free);
    check(DAT_INVALID_HANDLE_EP, dat_ep_query, dat_ep_modify, dat_ep_get_status, dat_ep_recv_query,
          dat_ep_set_watermark, dat_ep_connect, dat_ep_dup_connect, dat_ep_common_connect, dat_ep_disconnect,
          dat_ep_reset, dat_ep_free, dat_ep_post_send, dat_ep_post_send_with_invalidate, dat_ep_post_recv,
          dat_ep_post_rdma_read, dat_ep_post_rdma_read_to_rmr, dat_ep_post_rdma_write);
}

TEST_F(Adapter, IsRelatedToNoOther) {
    std::string name = adapter_name();
    std::string absent = "no such adapter";
    DAT_HA_RELATIONSHIP relationship = DAT_HA_UNKNOWN;
    must(dat_registry_providers_related(name.data(), name.data(), &relationship));
    EXPECT_EQ(relationship, DAT_HA_FALSE);
    EXPECT_DAT(dat_registry_providers_related(name.data(), absent.data(), &relationship), DAT_PROVIDER_NOT_FOUND,
               DAT_NAME_NOT_REGISTERED);
    EXPECT_BAD_ARGUMENT(dat_registry_providers_related(name.data(), name.data(), nullptr), 3);
}

TEST(Reopening, FiveHundredTimesWithFewDescriptorsLeavesNothing) {
    Child child{[] {
        const rlimit limit{64, 64};
        setrlimit(RLIMIT_NOFILE, &limit);
        const auto open_and_close = [] {
            DAT_EVD_HANDLE async_events = nullptr;
            DAT_IA_HANDLE ia = nullptr;
            must(dat_ia_open(adapter_name().c_str(), 8, &async_events, &ia));
            must(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
        };
        const size_t threads_before = running_threads();
        open_and_close();
        // A thread stays listed for a moment after it has been joined. A sanitizer may start one.
        const size_t most_threads = std::max<size_t>(threads_before, running_threads());
        const size_t descriptors = open_descriptors();
        for (int round = 1; round < 500; ++round) open_and_close();
        require(open_descriptors() == descriptors, "the descriptors are as after the first close");
        require(eventually([&] { return running_threads() <= most_threads && service_threads() == 0; }),
                "the threads are as after the first close");
    }};
    EXPECT_EQ(child.wait(), 0);
}

TEST_F(Memory, ZoneInUseIsNotFreedAndSaysWhatHoldsIt) {
    const Buffer& buffer = node.buffer(64);
    node.buffer(64);
    const std::string log =
        log_of([&] { EXPECT_DAT(dat_pz_free(node.pz), DAT_INVALID_STATE, DAT_INVALID_STATE_PZ_IN_USE); });
    EXPECT_TRUE(contains(log, "1 EP, 2 LMR")) << log;
    EXPECT_DAT(dat_lmr_free(buffer.lmr), DAT_SUCCESS);

    DAT_PZ_PARAM param{};
    must(dat_pz_query(node.pz, DAT_PZ_FIELD_ALL, &param));
    EXPECT_EQ(param.ia_handle, node.ia);
    EXPECT_DAT(dat_pz_query(node.pz, static_cast<DAT_PZ_PARAM_MASK>(2), &param), DAT_SUCCESS);
    EXPECT_BAD_ARGUMENT(dat_pz_query(node.pz, DAT_PZ_FIELD_ALL, nullptr), 3);
    EXPECT_BAD_ARGUMENT(dat_pz_create(node.ia, nullptr), 2);
}

struct Registration {
    DAT_MEM_TYPE type = DAT_MEM_TYPE_VIRTUAL;
    DAT_REGION_DESCRIPTION region{};
    DAT_VLEN length = 64;
    int rights = DAT_MEM_PRIV_ALL_FLAG;

    DAT_RETURN make(const Node& node, DAT_LMR_PARAM* param = nullptr) const {
        DAT_LMR_HANDLE lmr = nullptr;
        const DAT_RETURN made =
            dat_lmr_create(node.ia, type, region, length, node.pz, static_cast<DAT_MEM_PRIV_FLAGS>(rights),
                           DAT_VA_TYPE_VA, &lmr, nullptr, nullptr, nullptr, nullptr);
        return made == DAT_SUCCESS && param != nullptr ? dat_lmr_query(lmr, DAT_LMR_FIELD_ALL, param) : made;
    }
};

TEST_F(Memory, RegionsOfEachTypeDescribeThemselves) {
    Buffer& buffer = node.buffer(100);
    DAT_LMR_PARAM param{};
    must(dat_lmr_query(buffer.lmr, DAT_LMR_FIELD_ALL, &param));
    EXPECT_EQ(param.ia_handle, node.ia);
    EXPECT_EQ(param.pz_handle, node.pz);
    EXPECT_EQ(param.lmr_context, buffer.local_key);
    EXPECT_EQ(param.registered_address, buffer.local().virtual_address);

    must(Registration{DAT_MEM_TYPE_LMR, {.for_lmr_handle = buffer.lmr}, 0}.make(node, &param));
    EXPECT_EQ(param.registered_size, 100U);
    EXPECT_NE(param.lmr_context, buffer.local_key);

    char id[DAT_LMR_COOKIE_SIZE] = "a name";
    must(Registration{DAT_MEM_TYPE_SHARED_VIRTUAL, {.for_shared_memory = {buffer.bytes.data(), &id}}}.make(node,
                                                                                                           &param));
    EXPECT_STREQ(*param.region_desc.for_shared_memory.shared_memory_id, "a name");
    EXPECT_EQ(param.registered_address, buffer.local().virtual_address);

    const DAT_LMR_TRIPLET segment = buffer.local();
    EXPECT_DAT(dat_lmr_sync_rdma_read(node.ia, &segment, 1), DAT_SUCCESS);
    EXPECT_DAT(dat_lmr_sync_rdma_write(node.ia, &segment, 1), DAT_SUCCESS);
    EXPECT_DAT(dat_lmr_sync_rdma_read(node.ia, nullptr, 1), DAT_SUCCESS);
    EXPECT_DAT(dat_lmr_sync_rdma_write(node.ia, nullptr, 1), DAT_SUCCESS);
}

TEST_F(Memory, BadRegistrationsAreRefused) {
    void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT_BAD_ARGUMENT((Registration{static_cast<DAT_MEM_TYPE>(3), {page}}.make(node)), 2);
    EXPECT_BAD_ARGUMENT(Registration{}.make(node), 3);
    EXPECT_BAD_ARGUMENT((Registration{.region = {page}, .length = 0}.make(node)), 4);
    EXPECT_DAT((Registration{DAT_MEM_TYPE_LMR, {node.pz}}.make(node)), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_LMR);
    munmap(page, 4096);
}

TEST_F(Memory, ReadOnlyPageIsRegisteredOnlyForReading) {
    void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (madvise(page, 4096, MADV_POPULATE_READ) != 0 || madvise(page, 4096, MADV_POPULATE_WRITE) == 0)
        GTEST_SKIP() << "madvise cannot tell a read-only page here, as under qemu-user or before Linux 5.14";
    EXPECT_BAD_ARGUMENT((Registration{.region = {page}}.make(node)), 3);
    EXPECT_DAT((Registration{.region = {page}, .rights = DAT_MEM_PRIV_READ_FLAG}.make(node)), DAT_SUCCESS);
    node.close();
    munmap(page, 4096);
}

}  // namespace
}  // namespace test
