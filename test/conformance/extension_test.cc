#include <array>
#include <cstring>

#include "test/support/fixtures.h"

namespace test {
namespace {

using Extensions = Connected;

uint64_t word_in(const Buffer& buffer) {
    uint64_t word = 0;
    std::memcpy(&word, buffer.bytes.data(), sizeof word);
    return word;
}

TEST_F(Extensions, WriteWithImmediateDataTakesAReceive) {
    SKIP_WITHOUT(client, DAT_IB_ATTR_IMMED_DATA);
    for (const size_t size : {0, 100, 100'000}) {
        Buffer& target = server.buffer(size + 1);
        DAT_LMR_TRIPLET source = client.buffer(pattern(size + 1)).local(0, size);
        const DAT_RMR_TRIPLET remote = target.remote();
        must(dat_ep_post_recv(server.ep, 0, nullptr, cookie(3), plain));
        must(dat_ib_post_rdma_write_immed(client.ep, 1, &source, cookie(4), &remote, 0x01020304, plain));

        const DAT_EVENT arrived = expect_event(server.receives, DAT_IB_DTO_EVENT);
        EXPECT_EQ(extension_of(arrived).type, DAT_IB_RDMA_WRITE_IMMED_DATA);
        EXPECT_EQ(extension_of(arrived).val.immed.data, 0x01020304U);
        EXPECT_EQ(arrived.event_data.dto_completion_event_data.transfered_length, size);
        EXPECT_TRUE(std::equal(target.bytes.begin(), target.bytes.end() - 1, pattern(size).begin()));
        EXPECT_EQ(extension_of(expect_event(client.requests, DAT_IB_DTO_EVENT)).type, DAT_IB_RDMA_WRITE_IMMED);
    }
    DAT_LMR_TRIPLET segment = client.buffer(8).local();
    EXPECT_BAD_ARGUMENT(dat_ib_post_rdma_write_immed(client.ep, 1, &segment, cookie(0), nullptr, 0, plain), 5);
}

TEST_F(Extensions, AtomicsReturnTheEarlierValue) {
    SKIP_WITHOUT(client, DAT_IB_ATTR_FETCH_AND_ADD);
    Buffer& result = client.buffer(8);
    DAT_LMR_TRIPLET local = result.local();
    DAT_RMR_TRIPLET remote = server.buffer(16).remote();
    const auto earlier = [&](DAT_RETURN posted, DAT_IB_EXT_TYPE type) {
        must(posted);
        const DAT_EVENT event = expect_event(client.requests, DAT_IB_DTO_EVENT);
        EXPECT_EQ(std::pair(extension_of(event).type, extension_of(event).status), std::pair(type, DAT_OP_SUCCESS));
        return word_in(result);
    };
    EXPECT_EQ(earlier(dat_ib_post_fetch_and_add(client.ep, 1ULL << 40, &local, cookie(0), &remote, plain),
                      DAT_IB_FETCH_AND_ADD),
              0U);
    EXPECT_EQ(
        earlier(dat_ib_post_cmp_and_swap(client.ep, 5, 6, &local, cookie(0), &remote, plain), DAT_IB_CMP_AND_SWAP),
        1ULL << 40);
    EXPECT_EQ(earlier(dat_ib_post_cmp_and_swap(client.ep, 1ULL << 40, 7, &local, cookie(0), &remote, plain),
                      DAT_IB_CMP_AND_SWAP),
              1ULL << 40);
    EXPECT_EQ(earlier(dat_ib_post_fetch_and_add(client.ep, 0, &local, cookie(0), &remote, plain), DAT_IB_FETCH_AND_ADD),
              7U);

    ++remote.virtual_address;
    EXPECT_BAD_ARGUMENT(dat_ib_post_fetch_and_add(client.ep, 1, &local, cookie(0), &remote, plain), 5);
    remote = server.buffer(8, DAT_MEM_PRIV_ALL_FLAG).remote();
    must(dat_ib_post_fetch_and_add(client.ep, 1, &local, cookie(0), &remote, plain));
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_REMOTE_ACCESS);
}

TEST_F(Extensions, CountersCountAndReset) {
    must(receive(server.ep, server.buffer(30).local()));
    must(send(client.ep, client.buffer(30).local()));
    expect_success(server.receives);

    std::array<DAT_UINT64, DCNT_EP_ALL_COUNTERS> all{};
    must(dat_ib_query_counters(server.ep, DCNT_EP_ALL_COUNTERS, all.data(), 0));
    EXPECT_EQ(std::pair(all[DCNT_EP_RECV], all[DCNT_EP_RECV_DATA]), std::pair(1UL, 30UL));
    const auto counter = [](DAT_HANDLE handle, int which, int reset) {
        DAT_UINT64 value = 99;
        must(dat_ib_query_counters(handle, which, &value, reset));
        return value;
    };
    EXPECT_TRUE(contains(log_of([&] { must(dat_ib_print_counters(client.ep, DCNT_EP_ALL_COUNTERS, 0)); }),
                         "DCNT_EP_POST_SEND_DATA = 30"));
    EXPECT_EQ(counter(client.ep, DCNT_EP_POST_SEND, 1), 1U);
    EXPECT_EQ(counter(client.ep, DCNT_EP_POST_SEND, 0), 0U);
    EXPECT_EQ(counter(server.ia, DCNT_IA_SP_CR_ACCEPTED, 0), 1U);
    EXPECT_EQ(counter(server.receives, DCNT_EVD_WAIT, 0), 1U);

    EXPECT_BAD_ARGUMENT(dat_ib_query_counters(client.ep, 1000, all.data(), 0), 2);
    EXPECT_DAT(dat_ib_query_counters(client.pz, 0, all.data(), 0), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
    EXPECT_DAT(dat_ib_start_counter(client.ia, DCNT_IA_CM), DAT_SUCCESS);
    EXPECT_DAT(dat_ib_stop_counter(client.ia, DCNT_IA_LNK), DAT_MODEL_NOT_SUPPORTED);
}

TEST_F(Extensions, CollectivesAreRefusedByName) {
    const std::string log =
        log_of([&] { EXPECT_DAT(dat_ib_collective_barrier(client.ia, cookie(0), plain), DAT_MODEL_NOT_SUPPORTED); });
    EXPECT_TRUE(contains(log, "collectives")) << log;
    for (int operation = DAT_IB_COLLECTIVE_CREATE_MEMBER_OP; operation <= DAT_IB_COLLECTIVE_BARRIER_OP; ++operation) {
        log_of([&] { EXPECT_DAT(dat_extension_op(client.ia, operation), DAT_MODEL_NOT_SUPPORTED); });
    }
    EXPECT_DAT(dat_extension_op(client.ia, 999), DAT_NOT_IMPLEMENTED);
}

TEST(ExtensionErrors, HaveNames) {
    const char* text = nullptr;
    must(dat_strerror_extension(DAT_IB_ERR, &text));
    EXPECT_STREQ(text, "DAT_IB_ERR");
    must(dat_strerror_ext_status(DAT_IB_OP_ERR, &text));
    EXPECT_STREQ(text, "DAT_IB_OP_ERR");
}

TEST(OpenQuery, GivesTheAttributesOfAnOpen) {
    DAT_IA_HANDLE ia = nullptr;
    DAT_IA_ATTR limits{};
    DAT_PROVIDER_ATTR provider{};
    must(dat_ib_open_query(adapter_name().c_str(), &ia, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider));
    EXPECT_EQ(limits.max_evd_qlen, Node{}.limits.max_evd_qlen);
    EXPECT_EQ(provider.provider_name, adapter_name());
    EXPECT_DAT(dat_ib_close_query(ia), DAT_SUCCESS);
    EXPECT_DAT(dat_ib_close_query(ia), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
    EXPECT_DAT(dat_ib_open_query("no such adapter", &ia, 0, nullptr, 0, nullptr), DAT_PROVIDER_NOT_FOUND,
               DAT_NAME_NOT_REGISTERED);
}

struct Datagrams : TwoNodes {
    void SetUp() override {
        SKIP_WITHOUT(client, DAT_IB_ATTR_UD);
        const DAT_EP_ATTR attributes = client.datagram_attributes();
        near = client.make_ep(&attributes);
        far = server.make_ep(&attributes);
    }

    static void expect_delivery(Node& from, DAT_EP_HANDLE sender, DAT_IB_ADDR_HANDLE destination, Node& to,
                                DAT_EP_HANDLE receiver) {
        Buffer& inbox = to.buffer(140);
        must(receive(receiver, inbox.local()));
        auto pieces = from.buffer(pattern(100)).pieces(from.segments_up_to(9));
        must(dat_ib_post_send_ud(sender, from.segments_up_to(9), pieces.data(), &destination, cookie(0), plain));
        EXPECT_EQ(extension_of(expect_event(from.requests, DAT_IB_DTO_EVENT)).type, DAT_IB_UD_SEND);
        const DAT_EVENT arrived = expect_event(to.receives, DAT_IB_DTO_EVENT);
        EXPECT_EQ(extension_of(arrived).type, DAT_IB_UD_RECV);
        EXPECT_EQ(arrived.event_data.dto_completion_event_data.transfered_length, 140U);
        EXPECT_TRUE(std::equal(inbox.bytes.begin() + 40, inbox.bytes.end(), pattern(100).begin()));
    }

    DAT_EP_HANDLE near{};
    DAT_EP_HANDLE far{};
};

TEST_F(Datagrams, OneExchangeGivesBothSidesAWay) {
    const auto [active, passive] = resolve(client, near, server, far);
    EXPECT_EQ(extension_of(active).type, DAT_IB_UD_REMOTE_AH);
    EXPECT_EQ(extension_of(passive).type, DAT_IB_UD_PASSIVE_REMOTE_AH);
    EXPECT_EQ(std::memcmp(active.event_data.connect_event_data.private_data, pattern(7, 2).data(), 7), 0);
    EXPECT_EQ(std::memcmp(passive.event_data.connect_event_data.private_data, pattern(5, 1).data(), 5), 0);
    must(dat_ib_ud_cm_free(near, extension_of(active).context));
    EXPECT_BAD_ARGUMENT(dat_ib_ud_cm_free(near, extension_of(active).context), 3);
    expect_delivery(client, near, extension_of(active).remote_ah, server, far);
    expect_delivery(server, far, extension_of(passive).remote_ah, client, near);
}

TEST_F(Datagrams, PrivateDataOfAnEventOutlivesItsExchange) {
    const DAT_EVENT event = resolve(client, near, server, far).first;
    must(dat_ib_ud_cm_free(near, extension_of(event).context));
    client.start_connect(near, server);
    std::vector<uint8_t> other = pattern(7, 3);
    must(dat_cr_accept(server.next_request(), far, 7, other.data()));
    expect_event(client.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
    EXPECT_EQ(std::memcmp(event.event_data.connect_event_data.private_data, pattern(7, 2).data(), 7), 0);
}

TEST_F(Datagrams, AddressHandleIsSharedAndGoesWithItsLastUser) {
    DAT_IB_ADDR_HANDLE first = extension_of(resolve(client, near, server, far).first).remote_ah;
    DAT_IB_ADDR_HANDLE second = extension_of(resolve(client, near, server, far).first).remote_ah;
    EXPECT_EQ(first.ah, second.ah);
    must(dat_ib_ud_ah_free(near, &first));
    expect_delivery(client, near, second, server, far);
    must(dat_ib_ud_ah_free(near, &second));
    EXPECT_BAD_ARGUMENT(dat_ib_post_send_ud(near, 0, nullptr, &second, cookie(0), plain), 4);
    EXPECT_DAT(dat_ib_ud_ah_free(near, &second), DAT_SUCCESS);
}

TEST_F(Datagrams, RejectAndMisuseAreReported) {
    client.start_connect(near, server);
    DAT_CR_HANDLE cr = server.next_request();
    EXPECT_DAT(dat_cr_accept(cr, server.ep, 0, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    must(dat_cr_reject(cr, 0, nullptr));
    expect_event(client.connections, DAT_IB_UD_CONNECTION_REJECT_EVENT);

    DAT_IB_ADDR_HANDLE destination = extension_of(resolve(client, near, server, far).first).remote_ah;
    DAT_LMR_TRIPLET too_long = client.buffer(std::stoi(client.named("DAT_IB_TRANSPORT_MTU")) + 1).local();
    EXPECT_DAT(dat_ib_post_send_ud(near, 1, &too_long, &destination, cookie(0), plain), DAT_LENGTH_ERROR);
    EXPECT_DAT(dat_ib_post_send_ud(client.ep, 0, nullptr, &destination, cookie(0), plain), DAT_INVALID_HANDLE,
               DAT_INVALID_HANDLE_EP);
    EXPECT_DAT(send(near, too_long), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
}

/// The server binds a window into a region that the client could not reach by itself.
struct Windows : Connected, testing::WithParamInterface<DAT_RMR_SCOPE> {
    void SetUp() override {
        const DAT_RETURN made =
            GetParam() == DAT_RMR_SCOPE_EP ? dat_rmr_create_for_ep(server.pz, &rmr) : dat_rmr_create(server.pz, &rmr);
        if (DAT_GET_TYPE(made) == DAT_MODEL_NOT_SUPPORTED)
            GTEST_SKIP() << "the device lacks memory windows of this scope";
        must(made);
    }

    DAT_RMR_TRIPLET bind(size_t offset, size_t length) {
        const DAT_LMR_TRIPLET range = region.local(offset, length);
        DAT_RMR_TRIPLET window{range.virtual_address, range.segment_length, 0};
        must(dat_rmr_bind(rmr, region.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, server.ep, cookie(8), plain,
                          &window.rmr_context));
        const auto done =
            expect_event(server.requests, DAT_RMR_BIND_COMPLETION_EVENT).event_data.rmr_completion_event_data;
        EXPECT_EQ(std::tuple(done.rmr_handle, done.user_cookie.as_64, done.status),
                  std::tuple(rmr, 8U, DAT_RMR_BIND_SUCCESS));
        return window;
    }

    DAT_DTO_COMPLETION_STATUS write_to(const DAT_RMR_TRIPLET& window, size_t length = 100) {
        must(write(client.ep, client.buffer(pattern(length)).local(), window));
        const DAT_DTO_COMPLETION_STATUS status = next_completion(client.requests).status;
        if (!client.is_iwarp()) return status;
        // There a write completes once TCP has it. Only what follows shows whether the peer has taken it.
        must(read(client.ep, client.buffer(8).local(), server.buffer(8).remote()));
        return next_completion(client.requests).status == DAT_DTO_SUCCESS ? DAT_DTO_SUCCESS : DAT_DTO_ERR_REMOTE_ACCESS;
    }

    [[nodiscard]] DAT_RMR_PARAM query_window() const {
        DAT_RMR_PARAM param{};
        must(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
        return param;
    }

    DAT_RMR_HANDLE rmr{};
    Buffer& region = server.buffer(300, DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
};

TEST_P(Windows, OpenTheirRangeAndNoMore) {
    // It ends with its region, since soft-RoCE checks only that. The shm tests try a window's own ends.
    const DAT_RMR_TRIPLET window = bind(200, 100);
    EXPECT_EQ(std::pair(query_window().rmr_context, query_window().rmr_scope),
              std::pair(window.rmr_context, GetParam()));
    EXPECT_DAT(dat_lmr_free(region.lmr), DAT_INVALID_STATE, DAT_INVALID_STATE_LMR_IN_USE);
    EXPECT_EQ(write_to(window), DAT_DTO_SUCCESS);
    EXPECT_EQ(write_to(window, 101), DAT_DTO_ERR_REMOTE_ACCESS);
    next_event(server.connections);
    EXPECT_TRUE(std::equal(region.bytes.begin() + 200, region.bytes.end(), pattern(100).begin()) &&
                region.bytes[199] == 0);
    must(dat_rmr_free(rmr));
    EXPECT_DAT(dat_lmr_free(region.lmr), DAT_SUCCESS);
}

TEST_P(Windows, RebindRevokesTheEarlierKey) {
    const DAT_RMR_TRIPLET earlier = bind(0, 100);
    const DAT_RMR_TRIPLET later = bind(0, 100);
    EXPECT_EQ(write_to(later), DAT_DTO_SUCCESS);
    EXPECT_EQ(write_to(earlier), DAT_DTO_ERR_REMOTE_ACCESS);
}

TEST_P(Windows, KeepTheirKeyWhenABindFindsTheQueueFull) {
    SKIP_WITHOUT_RNR_RETRY(server);
    const DAT_RMR_TRIPLET window = bind(0, 100);
    // The client has no receives, so none of these completes.
    for (DAT_COUNT count = 0; count < server.defaults().max_request_dtos; ++count)
        must(send(server.ep, region.local(0, 8)));
    const DAT_LMR_TRIPLET range = region.local(100, 100);
    EXPECT_DAT(
        dat_rmr_bind(rmr, region.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, server.ep, {}, plain, nullptr),
        DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    EXPECT_EQ(write_to(window), DAT_DTO_SUCCESS);
}

TEST_P(Windows, UnbindRevokesAndReleasesTheRegion) {
    const DAT_RMR_TRIPLET window = bind(0, 100);
    bind(0, 0);
    bind(0, 0);
    EXPECT_DAT(dat_lmr_free(region.lmr), DAT_SUCCESS);
    EXPECT_EQ(write_to(window), DAT_DTO_ERR_REMOTE_ACCESS);
}

TEST_P(Windows, UnbindThroughADisconnectedEndpointRevokesToo) {
    if (GetParam() == DAT_RMR_SCOPE_EP) GTEST_SKIP() << "no other EP can reach a window of this scope";
    const DAT_RMR_TRIPLET window = bind(0, 100);
    DAT_EP_HANDLE disconnected = server.make_ep();
    connect(client, client.make_ep(), server, disconnected);
    must(dat_ep_disconnect(disconnected, DAT_CLOSE_ABRUPT_FLAG));
    for (const Node* node : {&client, &server}) expect_event(node->connections, DAT_CONNECTION_EVENT_DISCONNECTED);

    const DAT_LMR_TRIPLET nothing = region.local(0, 0);
    must(dat_rmr_bind(rmr, region.lmr, &nothing, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, disconnected, {}, plain,
                      nullptr));
    EXPECT_EQ(expect_event(server.requests, DAT_RMR_BIND_COMPLETION_EVENT).event_data.rmr_completion_event_data.status,
              DAT_RMR_BIND_FAILURE);
    EXPECT_EQ(query_window().lmr_triplet.segment_length, 0U);
    must(write(client.ep, client.buffer(pattern(100)).local(), window));
    expect_refusal(client, next_completion(client.requests).status, DAT_DTO_ERR_REMOTE_ACCESS);
    EXPECT_TRUE(region.is_untouched());
}

TEST_P(Windows, TakeAnRdmaRead) {
    DAT_RMR_TRIPLET window = bind(100, 100);
    const DAT_RMR_TRIPLET source = client.buffer(pattern(100)).remote();
    must(dat_ep_post_rdma_read_to_rmr(server.ep, &window, {}, &source, plain));
    EXPECT_EQ(expect_success(server.requests).operation, DAT_DTO_RDMA_READ);
    EXPECT_TRUE(std::equal(&region.bytes[100], &region.bytes[200], pattern(100).begin()));
    ++window.segment_length;
    EXPECT_BAD_ARGUMENT(dat_ep_post_rdma_read_to_rmr(server.ep, &window, {}, &source, plain), 2);
}

TEST_P(Windows, RefuseBadBinds) {
    const auto attempt = [&](const Buffer& buffer, size_t length, DAT_EP_HANDLE ep) {
        const DAT_LMR_TRIPLET range = buffer.local(0, length);
        DAT_RMR_CONTEXT context = 0;
        return dat_rmr_bind(rmr, buffer.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, ep, {}, plain, &context);
    };
    EXPECT_BAD_ARGUMENT(attempt(region, 301, server.ep), 3);
    EXPECT_DAT(attempt(region, 8, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    if (!server.named(DAT_IB_ATTR_UD).empty()) {
        const DAT_EP_ATTR datagrams = server.datagram_attributes();
        EXPECT_DAT(attempt(region, 8, server.make_ep(&datagrams)), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    }
    EXPECT_DAT(attempt(region, 8, server.make_ep()), DAT_INVALID_STATE, DAT_INVALID_STATE_EP_UNCONNECTED);
    EXPECT_DAT(attempt(server.buffer(8, DAT_MEM_PRIV_LOCAL_READ_FLAG), 8, server.ep), DAT_PRIVILEGES_VIOLATION,
               DAT_PRIVILEGES_RDMA_WRITE);
    EXPECT_BAD_ARGUMENT(dat_rmr_create(server.pz, nullptr), 2);
    EXPECT_EQ(query_window().lmr_triplet.segment_length, 0U);
}

TEST_P(Windows, ReachOtherEndpointsOnlyWithZoneScope) {
    const DAT_RMR_TRIPLET window = bind(0, 100);
    client.ep = client.make_ep();
    connect(client, client.ep, server, server.make_ep());
    EXPECT_EQ(write_to(window), GetParam() == DAT_RMR_SCOPE_PZ ? DAT_DTO_SUCCESS : DAT_DTO_ERR_REMOTE_ACCESS);
}

INSTANTIATE_TEST_SUITE_P(Each, Windows, testing::Values(DAT_RMR_SCOPE_EP, DAT_RMR_SCOPE_PZ));

using EndpointWindows = Windows;

TEST_P(EndpointWindows, SendWithInvalidateRevokesThem) {
    const DAT_RMR_TRIPLET window = bind(0, 100);
    DAT_LMR_TRIPLET message = client.buffer(8).local();
    must(receive(server.ep, server.buffer(8).local()));
    must(dat_ep_post_send_with_invalidate(client.ep, 1, &message, {}, plain, DAT_TRUE, window.rmr_context));
    const auto arrived = expect_success(server.receives);
    EXPECT_EQ(std::pair(arrived.operation, arrived.rmr_context),
              std::pair(DAT_DTO_RECEIVE_WITH_INVALIDATE, window.rmr_context));
    expect_success(client.requests);
    EXPECT_EQ(query_window().lmr_triplet.segment_length, 0U);
    EXPECT_EQ(write_to(bind(0, 100)), DAT_DTO_SUCCESS);
    EXPECT_EQ(write_to(window), DAT_DTO_ERR_REMOTE_ACCESS);
}

INSTANTIATE_TEST_SUITE_P(Each, EndpointWindows, testing::Values(DAT_RMR_SCOPE_EP));

}  // namespace
}  // namespace test
