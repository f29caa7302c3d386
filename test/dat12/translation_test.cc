// What DAT 1.2 lays out or numbers differently. The rules behind the calls are tested through 2.0.
#include <dlfcn.h>

#include "test/dat12/node.h"

namespace test::v1 {
namespace {

struct Version1 : testing::Test {
    Node client;
    Node server;
};

constexpr DAT_VLEN over_4_gib = (DAT_VLEN{1} << 32) + 8;

TEST(Version1Abi, HasThePublishedLayoutsAndNumbers) {
    EXPECT_EQ(std::tuple(sizeof(DAT_LMR_TRIPLET), offsetof(DAT_LMR_TRIPLET, virtual_address),
                         offsetof(DAT_RMR_TRIPLET, segment_length)),
              std::tuple(24U, 8U, 16U));
    EXPECT_EQ(std::tuple(sizeof(DAT_EVENT), sizeof(DAT_EP_ATTR), sizeof(DAT_EP_PARAM), sizeof(DAT_IA_ATTR),
                         sizeof(DAT_PROVIDER_ATTR)),
              std::tuple(48U, 104U, 192U, 688U, 504U));
    EXPECT_EQ(std::tuple(DAT_INVALID_HANDLE1, DAT_INVALID_ARG1, DAT_PRIVILEGES_READ, DAT_NAME_NOT_REGISTERED),
              std::tuple(26, 36, 87, 98));
    EXPECT_EQ(std::tuple(DAT_EP_FIELD_PZ_HANDLE, DAT_LMR_FIELD_LMR_CONTEXT), std::tuple(0x40U, 0x40));
}

TEST_F(Version1, AttributesAreWidened) {
    EXPECT_EQ(std::pair(client.provider.dapl_version_major, client.provider.dapl_version_minor), std::pair(1U, 2U));
    EXPECT_GE(client.limits.max_mtu_size, 1U << 20);
    EXPECT_GE(client.limits.max_iov_segments_per_dto, 16);
    EXPECT_EQ(client.provider.evd_stream_merging_supported[5][5], DAT_TRUE);
    ASSERT_GT(client.provider.num_provider_specific_attr, 0);
    EXPECT_EQ(std::string(client.provider.provider_specific_attr[0].name).substr(0, 4), "DAT_");
    EXPECT_EQ(dat_ia_query(client.ia, nullptr, DAT_IA_ALL, nullptr, 0, nullptr),
              failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG4));
}

TEST_F(Version1, ErrorsHaveItsNumbersAndNames) {
    EXPECT_EQ(dat_ep_free(nullptr), failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP));
    EXPECT_EQ(dat_evd_free(nullptr), failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1));
    EXPECT_EQ(dat_ep_post_send(client.ep, 0, nullptr, {}, plain),
              failure(DAT_INVALID_STATE, DAT_INVALID_STATE_EP_UNCONNECTED));
    EXPECT_EQ(dat_lmr_create(client.ia, DAT_MEM_TYPE_VIRTUAL, {this}, 8, client.pz, DAT_MEM_PRIV_ALL_FLAG, nullptr,
                             nullptr, nullptr, nullptr, nullptr),
              failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG7));
    DAT_EVD_HANDLE evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    EXPECT_EQ(dat_ia_open("absent", 8, &evd, &ia), failure(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED));

#define NAMED(value) std::pair<DAT_RETURN, const char*>(value, #value)
    for (const auto& [value, name] : {NAMED(DAT_INVALID_HANDLE_SRQ), NAMED(DAT_INVALID_HANDLE1),
                                      NAMED(DAT_INVALID_STATE_SRQ_IN_USE), NAMED(DAT_PRIVILEGES_READ)}) {
        const char* type = nullptr;
        const char* subtype = nullptr;
        must(dat_strerror(failure(DAT_NOT_IMPLEMENTED, value), &type, &subtype));
        EXPECT_STREQ(type, "DAT_NOT_IMPLEMENTED");
        must(dat_strerror(failure(DAT_INVALID_STATE, value), &type, &subtype));
        EXPECT_STREQ(subtype, name);
    }
}

TEST_F(Version1, EndpointIsMadeQueriedAndModified) {
    DAT_EP_PARAM param = client.query();
    EXPECT_EQ(std::tuple(param.ia_handle, param.pz_handle, param.connect_evd_handle),
              std::tuple(client.ia, client.pz, client.connections));
    param.recv_evd_handle = client.requests;
    param.ep_attr.max_recv_dtos = 50;
    must(dat_ep_modify(client.ep, DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param));
    EXPECT_EQ(client.query().recv_evd_handle, client.requests);
    EXPECT_GE(client.query().ep_attr.max_recv_dtos, 50);

    DAT_EP_HANDLE ep = nullptr;
    must(
        dat_ep_create(client.ia, client.pz, client.receives, client.requests, client.connections, &param.ep_attr, &ep));
    param.ep_attr.max_message_size = over_4_gib;
    EXPECT_EQ(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &param),
              failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3));
    EXPECT_EQ(
        dat_ep_create(client.ia, client.pz, client.receives, client.requests, client.connections, &param.ep_attr, &ep),
        failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG6));
}

TEST_F(Version1, RequestIsDescribedAndRejected) {
    const auto arrival = client.ask(server);
    EXPECT_EQ(std::pair(arrival.sp_handle.psp_handle, arrival.conn_qual), std::pair(server.psp, server.qualifier));
    must(dat_cr_reject(arrival.cr_handle));
    EXPECT_EQ(
        expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED).event_data.connect_event_data.ep_handle,
        client.ep);
}

TEST_F(Version1, EveryTransferMovesItsSegmentsOnTheStackAndOnTheHeap) {
    client.connect(server);
    Buffer& near = client.buffer(1000);
    Buffer& far = server.buffer(1000);
    for (const int count : {1, 8, 9, 16}) {
        near.fill(count);
        must(dat_ep_post_recv(server.ep, count, far.pieces(count).data(), {.as_64 = 7}, plain));
        must(dat_ep_post_send(client.ep, count, near.pieces(count).data(), {}, plain));
        expect_success(client.requests);
        const auto done = expect_success(server.receives);
        EXPECT_EQ(std::tuple(done.ep_handle, done.user_cookie.as_64, done.transfered_length),
                  std::tuple(server.ep, 7U, 1000U));
        EXPECT_EQ(far.bytes, near.bytes);

        near.fill(count + 50);
        must(dat_ep_post_rdma_write(client.ep, count, near.pieces(count).data(), {}, &far.remote, plain));
        expect_success(client.requests);
        const auto written = near.bytes;
        near.fill(0);
        must(dat_ep_post_rdma_read(client.ep, count, near.pieces(count).data(), {}, &far.remote, plain));
        expect_success(client.requests);
        EXPECT_EQ(near.bytes, written);
    }
}

TEST_F(Version1, RefusedPostsChangeNothingAndNoLengthIsCut) {
    Buffer& buffer = client.buffer(1000);
    auto pieces = buffer.pieces(12);
    EXPECT_EQ(DAT_GET_TYPE(dat_ep_post_send(client.ep, 12, pieces.data(), {}, plain)), DAT_INVALID_STATE);
    client.connect(server);
    const auto second_argument = failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
    EXPECT_EQ(dat_ep_post_send(client.ep, 100, buffer.pieces(100).data(), {}, plain), second_argument);
    EXPECT_EQ(dat_ep_post_recv(client.ep, -1, pieces.data(), {}, plain), second_argument);
    EXPECT_EQ(dat_ep_post_recv(client.ep, 12, nullptr, {}, plain), failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3));

    DAT_RMR_TRIPLET remote = server.buffer(1000).remote;
    remote.segment_length = over_4_gib;  // This one is never read.
    must(dat_ep_post_rdma_write(client.ep, 12, pieces.data(), {}, &remote, plain));
    EXPECT_EQ(expect_success(client.requests).transfered_length, 1000U);
    pieces[11].segment_length = over_4_gib;
    EXPECT_EQ(dat_ep_post_rdma_write(client.ep, 12, pieces.data(), {}, &remote, plain), failure(DAT_LENGTH_ERROR));
    EXPECT_EQ(dat_ep_post_send(client.ep, 12, pieces.data(), {}, plain), failure(DAT_LENGTH_ERROR));
    EXPECT_EQ(dat_ep_post_recv(client.ep, 12, pieces.data(), {}, plain), failure(DAT_LENGTH_ERROR));

    DAT_EP_STATE state{};
    DAT_BOOLEAN receives_idle{};
    DAT_BOOLEAN requests_idle{};
    must(dat_ep_get_status(client.ep, &state, &receives_idle, &requests_idle));
    EXPECT_EQ(std::tuple(state, receives_idle, requests_idle), std::tuple(DAT_EP_STATE_CONNECTED, DAT_TRUE, DAT_TRUE));
}

TEST_F(Version1, WindowIsBoundByTheContextOfItsRegion) {
    client.connect(server);
    server.buffer(10);
    Buffer& far = server.buffer(100);
    DAT_LMR_PARAM region{};
    must(dat_lmr_query(far.lmr, DAT_LMR_FIELD_ALL, &region));
    EXPECT_EQ(std::pair(region.lmr_context, region.registered_size), std::pair(far.local.lmr_context, DAT_VLEN{100}));
    must(dat_lmr_sync_rdma_write(server.ia, &far.local, 1));

    DAT_RMR_HANDLE rmr = nullptr;
    must(dat_rmr_create(server.pz, &rmr));
    DAT_RMR_TRIPLET window = far.remote;
    must(dat_rmr_bind(rmr, &far.local, DAT_MEM_PRIV_ALL_FLAG, server.ep, {.as_64 = 3}, plain, &window.rmr_context));
    EXPECT_EQ(expect_event(server.requests, DAT_RMR_BIND_COMPLETION_EVENT)
                  .event_data.rmr_completion_event_data.user_cookie.as_64,
              3U);
    DAT_RMR_PARAM param{};
    must(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
    EXPECT_EQ(std::pair(param.lmr_triplet.virtual_address, param.rmr_context),
              std::pair(window.target_address, window.rmr_context));

    Buffer& near = client.buffer(100);
    far.fill(9);
    must(dat_ep_post_rdma_read(client.ep, 1, &near.local, {}, &window, plain));
    expect_success(client.requests);
    EXPECT_EQ(near.bytes, far.bytes);
}

TEST_F(Version1, SharedQueueReceives) {
    DAT_SRQ_ATTR attributes{8, 12, 0};
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
    const DAT_EP_ATTR defaults = server.query().ep_attr;
    must(dat_ep_create_with_srq(server.ia, server.pz, server.receives, server.requests, server.connections, srq,
                                &defaults, &server.ep));
    must(dat_srq_post_recv(srq, 12, server.buffer(100).pieces(12).data(), {}));
    DAT_SRQ_PARAM param{};
    must(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
    EXPECT_EQ(std::pair(param.srq_state, param.outstanding_dto_count), std::pair(DAT_SRQ_STATE_OPERATIONAL, 1));

    client.connect(server);
    must(dat_ep_post_send(client.ep, 1, &client.buffer(90).local, {}, plain));
    EXPECT_EQ(expect_success(server.receives).transfered_length, 90U);
}

TEST_F(Version1, SoftwareEventAndAgentKeepTheirPointers) {
    DAT_CNO_HANDLE cno = nullptr;
    must(dat_cno_create(client.ia, {this, [](DAT_PVOID, DAT_EVD_HANDLE) {}}, &cno));
    DAT_CNO_PARAM param{};
    must(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &param));
    EXPECT_EQ(param.agent.instance_data, this);

    DAT_EVD_HANDLE evd = nullptr;
    must(dat_evd_create(client.ia, 4, nullptr, DAT_EVD_SOFTWARE_FLAG, &evd));
    must(dat_evd_post_se(evd, std::array{DAT_EVENT{DAT_SOFTWARE_EVENT, evd, {.software_event_data = {this}}}}.data()));
    EXPECT_EQ(dat_evd_dequeue(evd, nullptr), failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2));
    DAT_EVENT event{};
    must(dat_evd_dequeue(evd, &event));
    EXPECT_EQ(event.event_data.software_event_data.pointer, this);
}

TEST_F(Version1, TalksToAPeerThatUsesVersion2InTheSameProcess) {
    struct Triplet2 {
        DAT_VADDR address;
        uint32_t length;
        DAT_LMR_CONTEXT context;
    };
    void* version2 = dlopen("libdat2.so.2", RTLD_NOW);
    ASSERT_NE(version2, nullptr);
    const auto open2 = reinterpret_cast<decltype(&dat_ia_openv)>(dlsym(version2, "dat_ia_openv"));
    const auto send2 = reinterpret_cast<DAT_RETURN (*)(DAT_EP_HANDLE, DAT_COUNT, const Triplet2*, DAT_DTO_COOKIE, int)>(
        dlsym(version2, "dat_ep_post_send"));
    DAT_EVD_HANDLE evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    must(open2(const_cast<char*>(adapter_name()), 8, &evd, &ia, 2, 0, DAT_FALSE));
    must(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));

    client.connect(server);
    Buffer& near = client.buffer(64);
    Buffer& far = server.buffer(64);
    near.fill(1);
    must(dat_ep_post_recv(server.ep, 1, &far.local, {}, plain));
    const Triplet2 segment{near.local.virtual_address, 64, near.local.lmr_context};
    must(send2(client.ep, 1, &segment, {}, plain));
    expect_success(server.receives);
    EXPECT_EQ(far.bytes, near.bytes);
    dlclose(version2);
}

}  // namespace
}  // namespace test::v1
