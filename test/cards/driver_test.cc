// Rules that one driver or one kernel has, and that a program must not have to know.
#include <sys/mman.h>

#include <csignal>

#include "test/cards/fixtures.h"

namespace test {
namespace {

using Drivers = OnTestDevice;

DAT_RETURN bind_for_reading(const Node& node, DAT_LMR_HANDLE lmr, DAT_LMR_TRIPLET range, DAT_RMR_CONTEXT& key) {
    DAT_RMR_HANDLE rmr = nullptr;
    must(dat_rmr_create(node.pz, &rmr));
    return dat_rmr_bind(rmr, lmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG, DAT_VA_TYPE_VA, node.ep, {}, plain, &key);
}

TEST_F(Drivers, GidOfAnotherContainerIsNotUsed) {
    // Only 127.0.0.1 is an address of an interface here, and it comes later in the table.
    device::add_address({"roce0"}, "127.0.0.1");
    const Node node{"test-roce"};
    EXPECT_EQ(node.named("DAT_IB_GID"), "0000:0000:0000:0000:0000:ffff:7f00:0001");
}

TEST_F(Drivers, CqOfBnxtReGrowsWithoutAResize) {
    Node client{"bnxt_re"};
    Node server{"bnxt_re"};
    must(dat_evd_resize(server.receives, 5000));
    expect_working_connection(client, server);
}

TEST_F(Drivers, IwarpCardsWriteWithImmediateDataAndSoftIwarpDoesNot) {
    EXPECT_EQ(Node{"test-iwarp"}.named(DAT_IB_ATTR_IMMED_DATA), "");
    for (const char* adapter : {"cxgb4", "irdma-iwarp"}) {
        Node client{adapter};
        Node server{adapter};
        connect(client, client.ep, server, server.ep);
        must(receive(server.ep, server.buffer(8).local()));
        DAT_LMR_TRIPLET source = client.buffer(8).local();
        DAT_RMR_TRIPLET target = server.buffer(8).remote();
        must(dat_ib_post_rdma_write_immed(client.ep, 1, &source, cookie(0), &target, 77, plain));
        EXPECT_EQ(extension_of(next_event(server.receives)).val.immed.data, 77U) << adapter;
    }
}

/// It posts, rejects, disconnects in both ways, and closes with a request unanswered.
void use_soft_iwarp_on_reset_streams() {
    device::set({.writes_raise_sigpipe = true});
    Node client{"test-iwarp"};
    Node server{"test-iwarp"};
    for (const DAT_CLOSE_FLAGS way : {DAT_CLOSE_GRACEFUL_FLAG, DAT_CLOSE_ABRUPT_FLAG}) {
        DAT_EP_HANDLE ep = client.make_ep();
        connect(client, ep, server, server.make_ep());
        must(write(ep, client.buffer(8).local(), server.buffer(8).remote(), 0, DAT_COMPLETION_SUPPRESS_FLAG));
        must(dat_ep_disconnect(ep, way));
        for (const Node* each : {&client, &server}) expect_event(each->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    }
    client.start_connect(client.make_ep(), server);
    must(dat_cr_reject(server.next_request(), 0, nullptr));
    client.start_connect(client.make_ep(), server);
    std::ignore = server.next_request();
}

TEST_F(Drivers, SigpipeOfSoftIwarpDoesNotEndTheProgram) { EXPECT_EQ(Child{use_soft_iwarp_on_reset_streams}.wait(), 0); }

TEST_F(Drivers, SigpipeOfTheProgramsOwnStaysPending) {
    Child child{[] {
        sigset_t blocked{};
        sigaddset(&blocked, SIGPIPE);
        pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
        std::raise(SIGPIPE);
        use_soft_iwarp_on_reset_streams();
        pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
    }};
    EXPECT_EQ(child.wait(), 128 + SIGPIPE);
}

TEST_F(Drivers, SmallMessageOfSeveralSegmentsArrivesWholeOnIrdma) {
    Node client{"irdma"};
    Node server{"irdma"};
    connect(client, client.ep, server, server.ep);
    Buffer& inbox = server.buffer(24);
    must(receive(server.ep, inbox.local()));
    must(dat_ep_post_send(client.ep, 3, client.buffer(pattern(24)).pieces(3).data(), {}, plain));
    expect_success(server.receives);
    EXPECT_EQ(inbox.bytes, pattern(24));
}

TEST_F(Drivers, IwarpPeerThatDoesNotCloseHoldsUpNoDisconnectForLong) {
    Node client{"irdma-iwarp"};
    Node server{"irdma-iwarp"};
    connect(client, client.ep, server, server.ep);
    device::set({.close_time = 60s});
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    EXPECT_EQ(device::statistics().tcp_resets, 1);
}

TEST_F(Drivers, EfaIsAbsentSoThatAFallbackServes) {
    const TemporaryConf conf{conf_line("scm", "libdaploscm.so.2", "efa_0 1") +
                             conf_line("ucm", "libdaploucm.so.2", "efa_0 1")};
    for (const char* name : {"scm", "ucm"}) {
        const std::string log =
            log_of([&] { EXPECT_DAT(try_open(name), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE); });
        EXPECT_TRUE(contains(log, "efa_0 has no RC queue pairs")) << log;
    }
}

TEST_F(Drivers, EverythingCanBeFreedAfterAResetAndNoDescriptorStays) {
    const size_t descriptors = open_descriptors();
    {
        Node node{"mlx5"};
        const Buffer& buffer = node.buffer(8);
        device::raise(IBV_EVENT_DEVICE_FATAL);
        expect_event(node.async_events, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
        EXPECT_DAT(dat_lmr_free(buffer.lmr), DAT_SUCCESS);
    }
    EXPECT_EQ(open_descriptors(), descriptors);
}

TEST_F(Drivers, RmrForReadingBindsToAnLmrThatIsOnlyForReading) {
    Node client{"mlx5"};
    Node server{"mlx5"};
    connect(client, client.ep, server, server.ep);
    const Buffer& source = server.buffer(pattern(64), DAT_MEM_PRIV_LOCAL_READ_FLAG);
    DAT_RMR_TRIPLET remote = source.remote();
    must(bind_for_reading(server, source.lmr, source.local(), remote.rmr_context));
    EXPECT_EQ(next_event(server.requests).event_data.rmr_completion_event_data.status, DAT_RMR_BIND_SUCCESS);
    Buffer& copy = client.buffer(64);
    must(read(client.ep, copy.local(), remote));
    expect_success(client.requests);
    EXPECT_EQ(copy.bytes, source.bytes);
}

TEST_F(Drivers, MemoryThatIsMappedReadOnlyRegistersAndABindToItIsRefusedAtTheCall) {
    Node client{"mlx5"};
    Node server{"mlx5"};
    connect(client, client.ep, server, server.ep);
    void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    DAT_LMR_HANDLE lmr = nullptr;
    DAT_LMR_TRIPLET range{reinterpret_cast<uintptr_t>(page), 4096, 0};
    must(dat_lmr_create(server.ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = page}, 4096, server.pz,
                        DAT_MEM_PRIV_LOCAL_READ_FLAG, DAT_VA_TYPE_VA, &lmr, &range.lmr_context, nullptr, nullptr,
                        nullptr));
    DAT_RMR_CONTEXT key = 0;
    const std::string log =
        log_of([&] { EXPECT_DAT(bind_for_reading(server, lmr, range, key), DAT_MODEL_NOT_SUPPORTED); });
    EXPECT_TRUE(contains(log, "mapped read-only")) << log;
    expect_message_passes(server, server.ep, client, client.ep);
    munmap(page, 4096);
}

TEST_F(Drivers, WaitForSolicitedMessagesWorksOnMana) {
    const Setting filtering{"DAPL_LEGACY_EVENTS", "0"};
    Node client{"mana"};
    Node server{"mana"};
    must(dat_ep_free(server.ep));
    DAT_EP_ATTR attributes = client.defaults();
    attributes.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    DAT_EP_HANDLE ep = server.make_ep(&attributes);
    connect(client, client.ep, server, ep);
    must(receive(ep, server.buffer(8).local()));
    EXPECT_TRUE(stays_empty(server.receives));
    must(send(client.ep, client.buffer(8).local(), 0, DAT_COMPLETION_SOLICITED_WAIT_FLAG));
    expect_success(server.receives);
}

TEST_F(Drivers, CardWithoutAddressHandlesOffersNoUdAndNoUcm) {
    EXPECT_EQ(Node{"mana"}.named(DAT_IB_ATTR_UD), "");
    const TemporaryConf conf{conf_line("ucm", "libdaploucm.so.2", "mana_0 1")};
    const std::string log = log_of([] { EXPECT_DAT(try_open("ucm"), DAT_MODEL_NOT_SUPPORTED); });
    EXPECT_TRUE(contains(log, "mana_0 has no UD")) << log;
}

TEST_F(Drivers, BusyEndpointDoesNotStarveOneOnALaterCq) {
    device::set({.work_time = 0us});
    Node client{"cxgb4"};
    Node server{"cxgb4"};
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_request_dtos = 5000;
    DAT_EP_HANDLE later = client.make_ep(&attributes);
    connect(client, client.ep, server, server.ep);
    connect(client, later, server, server.make_ep());
    const DAT_LMR_TRIPLET source = client.buffer(8).local();
    const DAT_RMR_TRIPLET target = server.buffer(8).remote();

    must(write(later, source, target));
    bool has_had_its_turn = false;
    for (int round = 0; round < 8 && !has_had_its_turn; ++round) {
        must(write(client.ep, source, target));
        DAT_EVENT event{};
        must(dat_evd_dequeue(client.requests, &event));
        has_had_its_turn = event.event_data.dto_completion_event_data.ep_handle == later;
    }
    EXPECT_TRUE(has_had_its_turn);
}

TEST_F(Drivers, ForkSafetyIsAskedForBeforeTheFirstRegistration) {
    const Node node{"test-ucm"};  // It registers memory as it opens.
    EXPECT_TRUE(device::is_fork_safe());
}

}  // namespace
}  // namespace test
