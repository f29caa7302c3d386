#include "test/support/fixtures.h"

namespace test {
namespace {

std::vector<uint8_t> bytes_at(const void* data, size_t size) {
    return {static_cast<const uint8_t*>(data), static_cast<const uint8_t*>(data) + size};
}

DAT_CR_PARAM query_request(DAT_CR_HANDLE cr) {
    DAT_CR_PARAM param{};
    must(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
    return param;
}

struct Connecting : TwoNodes {
    void expect_established() const {
        expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }
};

TEST_F(Connecting, CarriesTheMostPrivateDataBothWays) {
    const auto size = static_cast<size_t>(client.provider.max_private_data_size);
    auto answer = pattern(size, 2);
    client.start_connect(client.ep, server, pattern(size, 1));
    EXPECT_EQ(state_of(client.ep), DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);

    const auto arrival = expect_event(server.arrivals, DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
    EXPECT_EQ(arrival.sp_handle.psp_handle, server.psp);
    EXPECT_EQ(arrival.conn_qual, server.qualifier);
    const DAT_CR_PARAM request = query_request(arrival.cr_handle);
    ASSERT_GE(request.private_data_size, client.provider.max_private_data_size);
    EXPECT_EQ(bytes_at(request.private_data, size), pattern(size, 1));
    EXPECT_EQ(request.remote_ia_address_ptr->sa_family, client.limits.ia_address_ptr->sa_family);

    must(dat_cr_accept(arrival.cr_handle, server.ep, static_cast<DAT_COUNT>(size), answer.data()));
    const auto active =
        expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED).event_data.connect_event_data;
    const auto passive =
        expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED).event_data.connect_event_data;
    EXPECT_EQ(bytes_at(active.private_data, size), answer);
    EXPECT_EQ(passive.ep_handle, server.ep);
    EXPECT_EQ(passive.private_data_size, 0);
    EXPECT_EQ(state_of(server.ep), DAT_EP_STATE_CONNECTED);
    EXPECT_EQ(query(client.ep).remote_port_qual, server.qualifier);
}

TEST_F(Connecting, RejectCarriesPrivateDataAndFlushesReceives) {
    auto reason = pattern(20);
    must(receive(client.ep, client.buffer(8).local()));
    client.start_connect(client.ep, server);
    DAT_CR_HANDLE cr = server.next_request();
    EXPECT_BAD_ARGUMENT(dat_cr_reject(cr, 1000, reason.data()), 2);
    must(dat_cr_reject(cr, 20, reason.data()));
    const auto event =
        expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED).event_data.connect_event_data;
    EXPECT_EQ(bytes_at(event.private_data, 20), reason);
    EXPECT_EQ(next_completion(client.receives).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_EQ(state_of(client.ep), DAT_EP_STATE_DISCONNECTED);
}

TEST_F(Connecting, ConfirmationsComeBeforeALaterDisconnectOfTheSamePeer) {
    constexpr int count = 20;
    const int rounds = adapter_name() == "ofa-v2-shm" ? 100 : 3;
    for (int round = 0; round < rounds; ++round) {
        std::vector<DAT_EP_HANDLE> active;
        std::vector<DAT_EP_HANDLE> passive;
        for (int index = 0; index < count; ++index) {
            client.start_connect(active.emplace_back(client.make_ep()), server);
            passive.push_back(server.make_ep());
        }
        for (DAT_EP_HANDLE ep : passive) must(dat_cr_accept(server.next_request(), ep, 0, nullptr));
        for (int index = 0; index < count; ++index) expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        for (DAT_EP_HANDLE ep : active) must(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));

        for (int index = 0; index < count; ++index)
            ASSERT_EQ(next_event(server.connections).event_number, DAT_CONNECTION_EVENT_ESTABLISHED);
        for (int index = 0; index < count; ++index) {
            expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
            expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        }
        for (const auto& side : {active, passive}) {
            for (DAT_EP_HANDLE ep : side) must(dat_ep_free(ep));
        }
    }
}

TEST_F(Connecting, NobodyListeningIsANonPeerReject) {
    server.free_qualifier();
    client.start_connect(client.ep, server);
    EXPECT_EQ(next_event(client.connections).event_number, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(Connecting, ClosingWithARequestUnansweredRefusesIt) {
    client.start_connect(client.ep, server);
    static_cast<void>(server.next_request());
    server.close();
    EXPECT_EQ(next_event(client.connections).event_number, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(Connecting, UnansweredRequestTimesOutAndALateAcceptFails) {
    client.start_connect(client.ep, server, {}, 500'000);
    DAT_CR_HANDLE cr = server.next_request();
    expect_event(client.connections, DAT_CONNECTION_EVENT_TIMED_OUT);
    EXPECT_EQ(state_of(client.ep), DAT_EP_STATE_DISCONNECTED);
    must(dat_cr_accept(cr, server.ep, 0, nullptr));
    expect_failed_accept(server);
}

TEST_F(Connecting, DisconnectAbortsAnAttempt) {
    client.start_connect(client.ep, server);
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    EXPECT_EQ(next_event(client.connections).event_number, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_F(Connecting, BadArgumentsChangeNothing) {
    DAT_IA_ADDRESS_PTR address = server.limits.ia_address_ptr;
    sockaddr_in6 nonsense{};
    nonsense.sin6_family = AF_UNIX;
    auto bytes = pattern(1000);
    const auto attempt = [&](DAT_IA_ADDRESS_PTR to, DAT_TIMEOUT timeout, DAT_COUNT size, void* data,
                             DAT_QOS qos = DAT_QOS_BEST_EFFORT) {
        return dat_ep_connect(client.ep, to, server.listen(), timeout, size, data, qos, DAT_CONNECT_DEFAULT_FLAG);
    };
    EXPECT_BAD_ARGUMENT(attempt(nullptr, patience, 0, nullptr), 2);
    EXPECT_BAD_ARGUMENT(attempt(address, 0, 0, nullptr), 4);
    EXPECT_BAD_ARGUMENT(attempt(address, patience, client.provider.max_private_data_size + 1, bytes.data()), 5);
    EXPECT_BAD_ARGUMENT(attempt(address, patience, 4, nullptr), 6);
    EXPECT_DAT(attempt(address, patience, 0, nullptr, DAT_QOS_PREMIUM), DAT_MODEL_NOT_SUPPORTED);
    EXPECT_DAT(attempt(reinterpret_cast<sockaddr*>(&nonsense), patience, 0, nullptr), DAT_INVALID_ADDRESS,
               DAT_INVALID_ADDRESS_UNSUPPORTED);
    EXPECT_DAT(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE,
               DAT_INVALID_STATE_EP_UNCONNECTED);
    EXPECT_DAT(dat_ep_disconnect(client.ep, static_cast<DAT_CLOSE_FLAGS>(7)), DAT_INVALID_STATE,
               DAT_INVALID_STATE_EP_UNCONNECTED);

    must(attempt(address, patience, 0, nullptr));
    DAT_CR_HANDLE cr = server.next_request();
    EXPECT_DAT(dat_cr_accept(cr, nullptr, 0, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    EXPECT_BAD_ARGUMENT(dat_cr_accept(cr, server.ep, 1000, bytes.data()), 3);
    EXPECT_BAD_ARGUMENT(dat_cr_query(cr, DAT_CR_FIELD_ALL, nullptr), 3);
    must(dat_cr_accept(cr, server.ep, 0, nullptr));
    expect_established();
}

TEST_F(Connecting, PublicServicePointHoldsItsQualifier) {
    DAT_PSP_HANDLE other = nullptr;
    DAT_PSP_PARAM param{};
    server.listen();
    must(dat_psp_query(server.psp, DAT_PSP_FIELD_ALL, &param));
    EXPECT_EQ(param.conn_qual, server.qualifier);
    EXPECT_EQ(param.evd_handle, server.arrivals);
    EXPECT_EQ(dat_psp_create(server.ia, server.qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG, &other),
              DAT_RETURN{DAT_CONN_QUAL_IN_USE});
    EXPECT_DAT(dat_psp_create(server.ia, 9, server.receives, DAT_PSP_CONSUMER_FLAG, &other), DAT_INVALID_HANDLE,
               DAT_INVALID_HANDLE_EVD_CR);
    EXPECT_BAD_ARGUMENT(dat_psp_create_any(server.ia, nullptr, server.arrivals, DAT_PSP_CONSUMER_FLAG, &other), 2);

    // A request and its connection outlive the service point, which can then be made again.
    client.start_connect(client.ep, server);
    DAT_CR_HANDLE cr = server.next_request();
    must(dat_psp_free(server.psp));
    must(dat_cr_accept(cr, server.ep, 0, nullptr));
    expect_established();
    EXPECT_DAT(dat_psp_create(server.ia, server.qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG, &other),
               DAT_SUCCESS);
}

TEST_F(Connecting, QualifierTooBigForAPortWorksAndClashesWithItself) {
    DAT_PSP_HANDLE other = nullptr;
    server.qualifier = (1ULL << 40) + server.free_qualifier();
    must(dat_psp_create(server.ia, server.qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG, &server.psp));
    EXPECT_DAT(dat_psp_create(server.ia, server.qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG, &other),
               DAT_CONN_QUAL_IN_USE);
    client.start_connect(client.ep, server);
    EXPECT_EQ(next_event(server.arrivals).event_data.cr_arrival_event_data.conn_qual, server.qualifier);
}

TEST_F(Connecting, ReservedServicePointServesOneRequestWithItsEndpoint) {
    DAT_RSP_HANDLE rsp = nullptr;
    DAT_RSP_PARAM param{};
    must(dat_rsp_create(server.ia, server.free_qualifier(), server.ep, server.arrivals, &rsp));
    must(dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &param));
    EXPECT_EQ(param.ep_handle, server.ep);
    EXPECT_DAT(dat_ep_free(server.ep), DAT_INVALID_STATE, DAT_INVALID_STATE_EP_RESERVED);
    EXPECT_DAT(dat_rsp_create(server.ia, 9, server.ep, server.arrivals, &rsp), DAT_INVALID_STATE,
               DAT_INVALID_STATE_EP_RESERVED);
    must(dat_rsp_free(rsp));
    EXPECT_EQ(state_of(server.ep), DAT_EP_STATE_UNCONNECTED);

    must(dat_rsp_create(server.ia, server.qualifier, server.ep, server.arrivals, &rsp));
    client.start_connect(client.ep, server);
    DAT_CR_HANDLE cr = server.next_request();
    EXPECT_EQ(query_request(cr).local_ep_handle, server.ep);
    EXPECT_EQ(state_of(server.ep), DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
    must(dat_cr_accept(cr, nullptr, 0, nullptr));
    expect_established();
    client.start_connect(client.make_ep(), server);
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(Connecting, ProviderMakesAnEndpointThatTheConsumerCompletes) {
    must(dat_psp_create_any(server.ia, &server.qualifier, server.arrivals, DAT_PSP_PROVIDER_FLAG, &server.psp));
    client.start_connect(client.ep, server);
    DAT_CR_HANDLE cr = server.next_request();
    DAT_EP_HANDLE made = query_request(cr).local_ep_handle;
    EXPECT_EQ(state_of(made), DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
    EXPECT_DAT(dat_cr_accept(cr, nullptr, 0, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);

    const DAT_EP_PARAM param = query(server.ep);
    must(dat_ep_modify(made,
                       DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE |
                           DAT_EP_FIELD_CONNECT_EVD_HANDLE,
                       &param));
    must(dat_cr_accept(cr, nullptr, 0, nullptr));
    expect_established();
    expect_message_passes(client, client.ep, server, made);
}

TEST_F(Connecting, HandoffMovesARequestToAnotherServicePoint) {
    DAT_EVD_HANDLE elsewhere = server.make_evd(DAT_EVD_CR_FLAG);
    DAT_CONN_QUAL qualifier = 0;
    DAT_PSP_HANDLE psp = nullptr;
    must(dat_psp_create_any(server.ia, &qualifier, elsewhere, DAT_PSP_CONSUMER_FLAG, &psp));
    client.start_connect(client.ep, server, pattern(8));
    DAT_CR_HANDLE cr = server.next_request();
    EXPECT_BAD_ARGUMENT(dat_cr_handoff(cr, 3), 2);
    must(dat_cr_handoff(cr, qualifier));

    const auto arrival = next_event(elsewhere).event_data.cr_arrival_event_data;
    EXPECT_EQ(arrival.sp_handle.psp_handle, psp);
    EXPECT_EQ(bytes_at(query_request(arrival.cr_handle).private_data, 8), pattern(8));
    must(dat_cr_accept(arrival.cr_handle, server.ep, 0, nullptr));
    expect_established();
}

TEST_F(Connecting, CommonServicePointIsReachedByItsAddressAlone) {
    sockaddr_in6 anywhere{};
    auto* address = reinterpret_cast<sockaddr*>(&anywhere);
    address->sa_family = server.limits.ia_address_ptr->sa_family;
    DAT_COMM comm{address->sa_family, SOCK_DGRAM, 0};
    DAT_CSP_HANDLE csp = nullptr;
    DAT_CSP_HANDLE other = nullptr;
    DAT_CSP_PARAM param{};
    EXPECT_DAT(dat_csp_create(server.ia, &comm, address, server.arrivals, &csp), DAT_COMM_NOT_SUPPORTED);
    comm.type = SOCK_STREAM;
    must(dat_csp_create(server.ia, &comm, address, server.arrivals, &csp));
    must(dat_csp_query(csp, DAT_CSP_FIELD_ALL, &param));
    EXPECT_DAT(dat_csp_create(server.ia, &comm, param.address_ptr, server.arrivals, &other), DAT_PORT_IN_USE);

    EXPECT_BAD_ARGUMENT(dat_ep_common_connect(client.ep, nullptr, patience, 0, nullptr), 2);
    must(dat_ep_common_connect(client.ep, param.address_ptr, patience, 0, nullptr));
    const auto arrival = next_event(server.arrivals).event_data.cr_arrival_event_data;
    EXPECT_EQ(arrival.sp_handle.csp_handle, csp);
    must(dat_cr_accept(arrival.cr_handle, server.ep, 0, nullptr));
    expect_established();
    EXPECT_DAT(dat_csp_free(csp), DAT_SUCCESS);
}

TEST_F(Connecting, DuplicateGoesWhereItsModelWent) {
    DAT_EP_HANDLE second = client.make_ep();
    DAT_EP_HANDLE accepted = server.make_ep();
    const auto duplicate = [&] {
        return dat_ep_dup_connect(second, client.ep, patience, 0, nullptr, DAT_QOS_BEST_EFFORT);
    };
    EXPECT_DAT(duplicate(), DAT_INVALID_STATE, DAT_INVALID_STATE_EP_UNCONNECTED);
    connect(client, client.ep, server, server.ep);
    must(duplicate());
    must(dat_cr_accept(server.next_request(), accepted, 0, nullptr));
    expect_established();
    expect_message_passes(client, second, server, accepted);
}

TEST_F(Connecting, ResetEndpointsConnectAgain) {
    for (int round = 0; round < 3; ++round) {
        connect(client, client.ep, server, server.ep);
        EXPECT_DAT(dat_ep_reset(client.ep), DAT_INVALID_STATE, DAT_INVALID_STATE_EP_CONNECTED);
        expect_message_passes(client, client.ep, server, server.ep);
        must(dat_ep_disconnect(round % 2 == 0 ? client.ep : server.ep, DAT_CLOSE_ABRUPT_FLAG));
        for (const Node* node : {&client, &server}) {
            expect_event(node->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
            must(dat_ep_reset(node->ep));
        }
    }
}

TEST_F(Connecting, WorksWithinOneAdapter) {
    DAT_EP_HANDLE other = client.make_ep();
    connect(client, client.ep, client, other);
    Buffer& inbox = client.buffer(100'000);
    must(receive(other, inbox.local()));
    must(send(client.ep, client.buffer(pattern(100'000)).local()));
    expect_success(client.receives);
    EXPECT_EQ(inbox.bytes, pattern(100'000));
}

TEST_F(Connecting, PeerThatFreesOrClosesIsSeenToDisconnect) {
    DAT_EP_HANDLE second = client.make_ep();
    connect(client, client.ep, server, server.ep);
    connect(client, second, server, server.make_ep());
    must(dat_ep_free(server.ep));
    EXPECT_EQ(
        expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED).event_data.connect_event_data.ep_handle,
        client.ep);
    server.close();
    EXPECT_EQ(
        expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED).event_data.connect_event_data.ep_handle,
        second);
}

using Endpoints = OneNode;

TEST_F(Endpoints, BadCreationIsRefused) {
    DAT_EP_HANDLE ep = nullptr;
    const auto make = [&](DAT_HANDLE pz, DAT_HANDLE receives, DAT_HANDLE requests, DAT_HANDLE connections,
                          const DAT_EP_ATTR* attributes = nullptr) {
        return dat_ep_create(node.ia, pz, receives, requests, connections, attributes, &ep);
    };
    EXPECT_DAT(make(node.ep, nullptr, nullptr, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_PZ);
    EXPECT_DAT(make(node.pz, node.arrivals, nullptr, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_RECV);
    EXPECT_DAT(make(node.pz, nullptr, node.arrivals, nullptr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_REQUEST);
    EXPECT_DAT(make(node.pz, nullptr, nullptr, node.arrivals), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_CONN);
    EXPECT_BAD_ARGUMENT(dat_ep_create(node.ia, node.pz, nullptr, nullptr, nullptr, nullptr, nullptr), 7);
    for (const auto field :
         {&DAT_EP_ATTR::max_recv_dtos, &DAT_EP_ATTR::max_request_iov, &DAT_EP_ATTR::max_rdma_read_in}) {
        for (const DAT_COUNT value : {-1, INT32_MAX}) {
            DAT_EP_ATTR attributes = node.defaults();
            attributes.*field = value;
            if (attributes.max_rdma_read_in < 0) continue;  // The reference takes that.
            EXPECT_BAD_ARGUMENT(make(node.pz, node.receives, node.requests, nullptr, &attributes), 6);
        }
    }
    must(make(node.pz, nullptr, nullptr, nullptr));
    EXPECT_DAT(receive(ep, node.buffer(8).local()), DAT_INVALID_STATE, DAT_INVALID_STATE_EP_EVD_RECV);
}

TEST_F(Endpoints, ManySmallOnesCanBeMade) {
    DAT_EP_ATTR attributes{};
    attributes.max_recv_dtos = attributes.max_request_dtos = attributes.max_recv_iov = attributes.max_request_iov = 1;
    for (int count = 0; count < 200; ++count) ASSERT_NO_THROW(static_cast<void>(node.make_ep(&attributes))) << count;
}

TEST_F(Endpoints, ModifyChangesWhatItMayAndNothingElse) {
    const DAT_LMR_TRIPLET segment = node.buffer(8).local();
    DAT_EP_PARAM param = query(node.ep);
    param.ep_attr.max_recv_dtos = 2;
    param.ep_attr.max_request_dtos = 3;
    EXPECT_BAD_ARGUMENT(dat_ep_modify(node.ep, DAT_EP_FIELD_EP_STATE, &param), 2);
    EXPECT_BAD_ARGUMENT(dat_ep_modify(node.ep, DAT_EP_FIELD_EP_ATTR_ALL, nullptr), 3);
    must(dat_ep_modify(node.ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param));
    EXPECT_EQ(node.defaults().max_request_dtos, 16);
    must(receive(node.ep, segment));
    must(receive(node.ep, segment));
    EXPECT_DAT(receive(node.ep, segment), DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);

    EXPECT_DAT(dat_ep_modify(node.ep, DAT_EP_FIELD_EP_ATTR_ALL, &param), DAT_INVALID_STATE,
               DAT_INVALID_STATE_EP_NOTREADY)
        << "it would lose the receives";
    DAT_COUNT buffers = 0;
    DAT_COUNT span = 0;
    must(dat_ep_recv_query(node.ep, &buffers, &span));
    EXPECT_EQ(buffers, 2);
    EXPECT_EQ(span, 2);
}

TEST_F(Endpoints, TakeDeepQueuesWithZeroedAttributes) {
    DAT_EP_ATTR attributes{};
    attributes.max_recv_dtos = attributes.max_request_dtos = std::min(20'000, node.limits.max_dto_per_ep);
    // mlx5 counts its limit in blocks of 64 bytes, and a request takes four.
    if (node.is_mellanox()) attributes.max_request_dtos = std::min(attributes.max_request_dtos, 8192);
    DAT_EP_HANDLE ep = node.make_ep(&attributes);
    const DAT_LMR_TRIPLET segment = node.buffer(8).local();
    for (int count = 0; count < attributes.max_recv_dtos; ++count) must(receive(ep, segment));
    DAT_BOOLEAN receives_idle = DAT_TRUE;
    DAT_BOOLEAN requests_idle = DAT_FALSE;
    DAT_EP_STATE state = DAT_EP_STATE_CONNECTED;
    must(dat_ep_get_status(ep, &state, &receives_idle, &requests_idle));
    EXPECT_EQ(std::tuple(state, receives_idle, requests_idle),
              std::tuple(DAT_EP_STATE_UNCONNECTED, DAT_FALSE, DAT_TRUE));
}

TEST_F(Connected, WatermarksWarnOnceAndThenBreak) {
    const DAT_LMR_TRIPLET segment = server.buffer(8).local();
    EXPECT_BAD_ARGUMENT(dat_ep_set_watermark(server.ep, -5, 1), 2);
    must(dat_ep_set_watermark(server.ep, 1, 3));
    for (int count = 0; count < 3; ++count) must(receive(server.ep, segment));
    const auto warning = next_event(server.async_events).event_data.asynch_error_event_data;
    EXPECT_EQ(warning.dat_handle, server.ep);
    EXPECT_EQ(warning.reason, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    EXPECT_TRUE(stays_empty(server.async_events));
    must(receive(server.ep, segment));
    expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
}

}  // namespace
}  // namespace test
