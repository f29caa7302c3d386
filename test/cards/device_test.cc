// What only the test device can bring about, or can show with its ledger.
#include <malloc.h>

#include <thread>

#include "test/cards/fixtures.h"

namespace test {
namespace {

using TestDevice = OnTestDevice;

struct EachManager : TestDevice, testing::WithParamInterface<const char*> {
    const Setting quiet{"DAPL_LOG", "silent"};
    Node client{GetParam()};
    Node server{GetParam()};
};

TEST_P(EachManager, ThousandResolutionsAndACloseLeaveNoAddressHandle) {
    const DAT_EP_ATTR attributes = client.datagram_attributes();
    DAT_EP_HANDLE far = server.make_ep(&attributes);
    DAT_EP_HANDLE near = nullptr;
    for (int count = 0; count < 1000; ++count) {
        // Peers in one zone share a handle, so many zones are needed to hold many.
        if (count % 4 == 0) {
            must(dat_pz_create(client.ia, &client.pz));
            near = client.make_ep(&attributes);
        }
        resolve(client, near, server, far);
    }
    EXPECT_GT(device::live("AH"), 250);
    client.close();
    server.close();
    EXPECT_EQ(device::live("AH"), 0);
}

TEST_P(EachManager, RefusedWriteBreaksTheConnectionThoughThePeersLeavingIsSeenFirst) {
    connect(client, client.ep, server, server.ep);
    must(write(client.ep, client.buffer(8).local(), server.buffer(4).remote()));
    expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_REMOTE_ACCESS);
}

TEST_P(EachManager, CancelledWaitersLoseNoEventAndLeaveNoneUnacknowledged) {
    const auto cancel_during = [](DAT_EVD_HANDLE evd, auto cause) {
        DAT_EVENT event{};
        std::thread waiter{[&] {
            DAT_COUNT remaining = 0;
            dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &remaining);
        }};
        DAT_EVENT probe{};
        require(eventually([&] { return DAT_GET_TYPE(dat_evd_dequeue(evd, &probe)) == DAT_INVALID_STATE; }),
                "it waits");
        cause();
        pthread_cancel(waiter.native_handle());
        waiter.join();
        // Either the waiter had it, or it is still to be had.
        return event.event_number != 0 ? event : next_event(evd);
    };
    const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
    const DAT_LMR_TRIPLET message = client.buffer(8).local();
    for (int round = 0; round < 50; ++round) {
        DAT_EP_HANDLE from = client.make_ep();
        DAT_EP_HANDLE to = server.make_ep();
        const DAT_EVENT arrival = cancel_during(server.arrivals, [&] { client.start_connect(from, server); });
        const auto accept = [&] {
            must(dat_cr_accept(arrival.event_data.cr_arrival_event_data.cr_handle, to, 0, nullptr));
        };
        ASSERT_EQ(cancel_during(client.connections, accept).event_number, DAT_CONNECTION_EVENT_ESTABLISHED);
        expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        must(receive(to, inbox));
        ASSERT_EQ(cancel_during(server.receives, [&] { must(send(from, message)); }).event_number,
                  DAT_DTO_COMPLETION_EVENT);
    }
}

TEST_P(EachManager, EachFaultOfTheDeviceIsAnAsyncEventAndBreaksTheConnection) {
    DAT_SRQ_ATTR shared{4, 1, 0};
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(server.ia, server.pz, &shared, &srq));
    const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
    for (const auto& [fault, number] : {std::pair{IBV_EVENT_QP_FATAL, DAT_ASYNC_ERROR_EP_BROKEN},
                                        {IBV_EVENT_CQ_ERR, DAT_ASYNC_ERROR_EVD_OVERFLOW},
                                        {IBV_EVENT_SRQ_ERR, DAT_ASYNC_ERROR_EP_BROKEN},
                                        {IBV_EVENT_DEVICE_FATAL, DAT_ASYNC_ERROR_IA_CATASTROPHIC}}) {
        // Both ends are the server's, so that no peer's goodbye comes before the fault.
        const std::array eps{server.make_ep(nullptr, srq), server.make_ep(nullptr, srq)};
        connect(server, eps[0], server, eps[1]);
        device::raise(fault);
        expect_event(server.async_events, number);
        expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
        next_event(server.connections);
        for (DAT_EP_HANDLE ep : eps) must(dat_ep_free(ep));
        while (!stays_empty(server.async_events)) {}
    }
    EXPECT_DAT(dat_srq_post_recv(srq, 1, const_cast<DAT_LMR_TRIPLET*>(&inbox), {}), DAT_INVALID_STATE,
               DAT_INVALID_STATE_SRQ_ERROR);
}

TEST_P(EachManager, PortThatGoesDownIsAnAsyncEventAndOtherNewsIsNot) {
    // The port is as it was, so these change nothing.
    for (const ibv_event_type type : {IBV_EVENT_LID_CHANGE, IBV_EVENT_GID_CHANGE, IBV_EVENT_SM_CHANGE})
        device::raise(type);
    EXPECT_TRUE(stays_empty(server.async_events));
    device::raise(IBV_EVENT_PORT_ERR);
    EXPECT_EQ(
        expect_event(server.async_events, DAT_ASYNC_ERROR_IA_CATASTROPHIC).event_data.asynch_error_event_data.reason,
        DAT_IA_OTHER_ERROR);
    EXPECT_TRUE(stays_empty(server.async_events));
}

INSTANTIATE_TEST_SUITE_P(Verbs, EachManager, testing::Values("test-cma", "test-scm", "test-ucm"));

TEST_F(TestDevice, CmaRetriesResolutionsThatTimeOutAsOftenAsItIsTold) {
    const Setting tries{"DAPL_CM_ROUTE_RETRY_COUNT", "3"};
    Node client{"test-cma"};
    Node server{"test-cma"};
    device::set({.resolutions_to_lose = 2});
    connect(client, client.ep, server, server.ep);
    device::set({.resolutions_to_lose = 3});
    client.start_connect(client.make_ep(), server);
    expect_event(client.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
}

TEST_F(TestDevice, CmaReportsWhatBecomesOfAnAttemptOrAConnection) {
    Node client{"test-cma"};
    Node server{"test-cma"};
    for (const rdma_cm_event_type type : {RDMA_CM_EVENT_UNREACHABLE, RDMA_CM_EVENT_CONNECT_ERROR}) {
        client.start_connect(client.make_ep(), server);
        static_cast<void>(server.next_request());
        device::raise(type);
        expect_event(client.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
    }
    Card elsewhere = card_of(server);
    reinterpret_cast<sockaddr_in&>(elsewhere.address).sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
    EXPECT_TRUE(contains(log_of([&] {
                             start_connect(client.make_ep(), elsewhere);
                             expect_event(client.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
                         }),
                         "leaves by roce0, not by ib0"));

    connect(client, client.ep, client, client.make_ep());
    device::raise(RDMA_CM_EVENT_ADDR_CHANGE);
    device::raise(RDMA_CM_EVENT_DEVICE_REMOVAL);
    expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
}

TEST_F(TestDevice, UcmKeepsOnlyTheLatestOfManyEndedExchanges) {
    const Setting request{"DAPL_UCM_REP_TIME", "1"};
    const Setting reply{"DAPL_UCM_RTU_TIME", "1"};
    const Setting retries{"DAPL_UCM_RETRY", "20"};
    Node node{"test-ucm"};
    const auto heap_after = [&](int refusals) {
        for (; refusals > 0; --refusals) {
            node.start_connect(node.ep, node);
            must(dat_cr_reject(node.next_request(), 0, nullptr));
            expect_event(node.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
            must(dat_ep_reset(node.ep));
        }
        return mallinfo2().uordblks;
    };
    const size_t warm = heap_after(1000);
    EXPECT_LT(heap_after(4000), warm + 500'000);
}

TEST_F(TestDevice, UcmConnectsToItselfAtThePortThatItWouldTakeNext) {
    Node node{"test-ucm"};
    const auto port_of_a_request = [&] {
        node.start_connect(node.make_ep(), node);
        DAT_CR_PARAM request{};
        must(dat_cr_query(node.next_request(), DAT_CR_FIELD_ALL, &request));
        return request.remote_port_qual;
    };
    const DAT_PORT_QUAL first = port_of_a_request();
    const DAT_PORT_QUAL second = port_of_a_request();
    must(dat_psp_free(node.psp));
    node.qualifier = std::max<uint16_t>(2 * second - first, 1);
    must(dat_psp_create(node.ia, node.qualifier, node.arrivals, DAT_PSP_CONSUMER_FLAG, &node.psp));
    EXPECT_NE(port_of_a_request(), node.qualifier);
}

TEST_F(TestDevice, LogNamesTheFailedRequestThoughTheQpsAsyncEventIsSeenFirst) {
    Node client{"test-iwarp"};
    Node server{"test-iwarp"};
    connect(client, client.ep, server, server.ep);
    DAT_LMR_TRIPLET segment = client.buffer(1000).local();
    segment.lmr_context ^= 0x5A5A5A;
    // Nothing here reads the request EVD.
    const std::string log = log_of([&] {
        must(write(client.ep, segment, server.buffer(1000).remote()));
        expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    });
    EXPECT_TRUE(contains(log, "RDMA write failed: a local buffer is outside its LMR")) << log;
    EXPECT_FALSE(contains(log, "its QP has failed")) << log;
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_LOCAL_PROTECTION);
}

TEST_F(TestDevice, IwarpConnectsOnlyByCmaAndRefusesWhatItLacks) {
    const TemporaryConf conf{conf_line("cma", "libdaplofa.so.2", "127.0.0.3 0") +
                             conf_line("scm", "libdaploscm.so.2", "iwarp0 1") +
                             conf_line("ucm", "libdaploucm.so.2", "iwarp0 1")};
    for (const char* name : {"scm", "ucm"}) EXPECT_DAT(try_open(name), DAT_MODEL_NOT_SUPPORTED);
    Node client{"cma"};
    Node server{"cma"};
    connect(client, client.ep, server, server.ep);
    DAT_LMR_TRIPLET local = client.buffer(pattern(8)).local();
    Buffer& target = server.buffer(8);
    DAT_RMR_TRIPLET remote = target.remote();
    must(write(client.ep, local, remote));
    expect_success(client.requests);
    EXPECT_EQ(target.bytes, pattern(8));

    DAT_HANDLE made = nullptr;
    DAT_SRQ_ATTR shared{4, 1, 0};
    const DAT_EP_ATTR datagrams = client.datagram_attributes();
    for (const DAT_RETURN result :
         {dat_srq_create(client.ia, client.pz, &shared, &made), dat_rmr_create(client.pz, &made),
          dat_ep_create(client.ia, client.pz, nullptr, nullptr, nullptr, &datagrams, &made),
          dat_ib_post_fetch_and_add(client.ep, DAT_UINT64{1}, &local, cookie(0), &remote, plain),
          dat_ib_post_rdma_write_immed(client.ep, 1, &local, cookie(0), &remote, 7, plain)}) {
        EXPECT_DAT(result, DAT_MODEL_NOT_SUPPORTED);
    }
}

TEST_F(TestDevice, PortThatIsNoNumberIsNamed) {
    const TemporaryConf conf{conf_line("word", "libdaploscm.so.2", "ib0 one")};
    EXPECT_TRUE(contains(log_of([] { try_open("word"); }), "\"one\" is not a port number"));
}

}  // namespace
}  // namespace test
