// The verbs data path and the device's faults. It needs the guest, whose devices it changes.
#include <rdma/rdma_cma.h>
#include <sys/resource.h>

#include <cstring>
#include <future>

#include "test/support/fixtures.h"
#include "test/support/temporary_conf.h"
#include "test/verbs/shim.h"

namespace test {
namespace {

void run(const std::string& command) { require(std::system(command.c_str()) == 0, command); }

TEST(Posts, OfEveryLengthLeakNothingWhetherTheDeviceTakesThemOrNot) {
    Node client{"cma"};
    Node server{"cma"};
    const DAT_COUNT most = client.limits.max_iov_segments_per_dto;
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_recv_iov = attributes.max_request_iov = most;
    attributes.max_recv_dtos = attributes.max_request_dtos = 1;
    DAT_EP_HANDLE from = client.make_ep(&attributes);
    DAT_EP_HANDLE to = server.make_ep(&attributes);
    connect(client, from, server, to);
    DAT_SRQ_ATTR shared{5, 27, 0};
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(server.ia, server.pz, &shared, &srq));
    const DAT_RMR_TRIPLET target = server.buffer(1000).remote();

    for (const DAT_COUNT count : {0, 1, 8, 9, most}) {
        auto outgoing = client.buffer(1000).pieces(count);
        auto incoming = server.buffer(1000).pieces(count);
        // Only a list with an empty segment is copied.
        if (count > 1) outgoing.back().segment_length = incoming.back().segment_length = 0;
        const auto check = [&](const std::string& operation, DAT_RETURN_SUBTYPE resource, DAT_EVD_HANDLE completions,
                               auto post) {
            for (const int reason : {ENOMEM, -EINVAL}) {
                shim::refusal = reason;
                const std::string log = log_of([&] {
                    EXPECT_TRUE(reason == ENOMEM ? gives(post(), DAT_INSUFFICIENT_RESOURCES, resource)
                                                 : gives(post(), DAT_INVALID_PARAMETER));
                });
                EXPECT_EQ(log, log_line(operation + " failed on rxe0: " + std::strerror(std::abs(reason))));
            }
            // The queues hold one request, so this shows that the refused ones gave their room back.
            shim::refusal = 0;
            must(post());
            if (completions != nullptr) expect_success(completions);
        };
        DAT_LMR_TRIPLET* out = outgoing.data();
        check("ibv_post_recv", DAT_RESOURCE_TEP, nullptr,
              [&] { return dat_ep_post_recv(to, count, incoming.data(), {}, plain); });
        check("ibv_post_send (send)", DAT_RESOURCE_TEP, client.requests,
              [&] { return dat_ep_post_send(from, count, out, {}, plain); });
        expect_success(server.receives);
        check("ibv_post_send (RDMA write)", DAT_RESOURCE_TEP, client.requests,
              [&] { return dat_ep_post_rdma_write(from, count, out, {}, &target, plain); });
        check("ibv_post_send (RDMA read)", DAT_RESOURCE_TEP, client.requests,
              [&] { return dat_ep_post_rdma_read(from, count, out, {}, &target, plain); });
        check("ibv_post_srq_recv", DAT_RESOURCE_SRQ, nullptr,
              [&] { return dat_srq_post_recv(srq, std::min(count, 27), incoming.data(), {}); });
    }
}

/// A further device, for a test to ruin.
struct SpareDevice : testing::Test {
    SpareDevice() {
        run("ip link add spare type dummy && ip address add 198.18.0.1/24 dev spare && ip link set spare up");
    }
    ~SpareDevice() override {
        auto remover = std::async(
            std::launch::async, [] { return std::system("rdma link delete rxe9 2>/dev/null; ip link delete spare"); });
        // The removal waits for librdmacm, which closes a device only when it finds it missing from the list.
        while (remover.wait_for(std::chrono::milliseconds{200}) != std::future_status::ready) {
            rdma_free_devices(rdma_get_devices(nullptr));
        }
        EXPECT_EQ(remover.get(), 0);
    }

    static void expect_refusal(const char* name, DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype, const char* cause) {
        const std::string log = log_of([&] { EXPECT_DAT(try_open(name), type, subtype); });
        EXPECT_TRUE(contains(log, cause)) << log;
    }

    TemporaryConf conf{conf_line("cma", "libdaplofa.so.2", "spare 0") + conf_line("scm", "libdaploscm.so.2", "rxe9 1") +
                       conf_line("ucm", "libdaploucm.so.2", "rxe9 1") +
                       conf_line("port", "libdaploscm.so.2", "rxe9 2")};
};

TEST_F(SpareDevice, FailedOpenSaysWhy) {
    expect_refusal("cma", DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE, "no RDMA device has the address of spare");
    expect_refusal("scm", DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE, "no RDMA device \"rxe9\"");
    run("rdma link add rxe9 type rxe netdev spare");
    expect_refusal("port", DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE, "rxe9 has no port 2");
    run("ip address flush dev spare");
    expect_refusal("cma", DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED, "spare has no IP address");
    run("ip link set spare down");
    const Setting fallback{"DAPL_FALLBACK", "ofa-v2-shm"};  // It must not hide a dead fabric.
    expect_refusal("cma", DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE, "spare is down");
    expect_refusal("ucm", DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE, "port 1 of rxe9 is down");
}

TEST_F(SpareDevice, LinkThatGoesDownIsAnAsyncEvent) {
    run("rdma link add rxe9 type rxe netdev spare");
    const Node node{"scm"};
    run("ip link set spare down");
    const auto report =
        expect_event(node.async_events, DAT_ASYNC_ERROR_IA_CATASTROPHIC).event_data.asynch_error_event_data;
    EXPECT_EQ(std::pair(report.dat_handle, report.reason), std::pair(node.ia, DAT_COUNT{DAT_IA_OTHER_ERROR}));
}

TEST_F(SpareDevice, AdaptersConnectAgainWhenTheLinkIsBackAndItsGidsHaveMoved) {
    const Setting quiet{"DAPL_LOG", "silent"};
    run("rdma link add rxe9 type rxe netdev spare");
    for (const char* name : {"cma", "scm", "ucm"}) {
        SCOPED_TRACE(name);
        Node client{name};
        Node server{name};
        expect_working_connection(client, server);
        run("ip link set spare down && ip address flush dev spare");
        for (const Node* node : {&client, &server}) expect_event(node->async_events, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
        // Another address takes the entry that this one had.
        run("ip link set spare up && ip address add 198.19.0.1/24 dev spare && ip address add 198.18.0.1/24 dev spare");
        ASSERT_TRUE(eventually(
            [] { return std::system("grep -qs c612:0001 /sys/class/infiniband/rxe9/ports/1/gids/?") == 0; }));
        expect_working_connection(client, server);
        run("ip address delete 198.19.0.1/24 dev spare");
    }
}

TEST_F(SpareDevice, RemovalIsAnAsyncEventAndHoldsUpNoClose) {
    const Setting quiet{"DAPL_LOG", "silent"};
    rdma_free_devices(rdma_get_devices(nullptr));  // librdmacm keeps the other devices open from here on.
    for (const char* name : {"cma", "scm", "ucm"}) {
        run("rdma link add rxe9 type rxe netdev spare");
        const size_t descriptors = open_descriptors();
        Node node{name};
        connect(node, node.ep, node, node.make_ep());
        must(receive(node.ep, node.buffer(8).local()));
        // The kernel may hold the removal until the device's users have let go of it.
        auto remover = std::async(std::launch::async, [] { run("rdma link delete rxe9"); });
        EXPECT_NO_THROW({
            expect_event(node.async_events, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
            EXPECT_EQ(next_completion(node.receives).status, DAT_DTO_ERR_FLUSHED);
            EXPECT_NE(next_event(node.connections).event_number, DAT_CONNECTION_EVENT_ESTABLISHED);
        }) << name;
        const auto start = std::chrono::steady_clock::now();
        node.close();
        EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds{1});
        if (remover.wait_for(std::chrono::seconds{20}) != std::future_status::ready) {
            ADD_FAILURE() << name << " holds up the removal";
            std::_Exit(1);  // Only that lets it end.
        }
        EXPECT_EQ(open_descriptors(), descriptors) << name;
    }
}

TEST(DeviceFaults, OverrunIsAnAsyncEventAndBreaksTheConnection) {
    Node client{"cma"};
    Node server{"cma"};
    constexpr int count = 300;
    DAT_EP_ATTR attributes = server.defaults();
    attributes.max_recv_dtos = count;
    server.receives = server.make_evd(DAT_EVD_DTO_FLAG, 1);
    server.ep = server.make_ep(&attributes);
    connect(client, client.ep, server, server.ep);
    const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
    const DAT_LMR_TRIPLET message = client.buffer(8).local();
    for (int index = 0; index < count; ++index) must(receive(server.ep, inbox));
    for (int index = 0; index < count && state_of(server.ep) == DAT_EP_STATE_CONNECTED; ++index) {
        must(send(client.ep, message));
        next_completion(client.requests);
    }
    EXPECT_EQ(
        expect_event(server.async_events, DAT_ASYNC_ERROR_EVD_OVERFLOW).event_data.asynch_error_event_data.dat_handle,
        server.receives);
    expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
}

TEST(DeviceFaults, LockedMemoryLimitIsNamed) {
    Child child{[] {
        Node node{"cma"};
        const rlimit limit{65536, 65536};
        require(setrlimit(RLIMIT_MEMLOCK, &limit) == 0 && seteuid(65534) == 0, "the limit applies");
        std::vector<uint8_t> bytes(1 << 20);
        DAT_LMR_HANDLE lmr = nullptr;
        const std::string log = log_of([&] {
            const DAT_RETURN actual =
                dat_lmr_create(node.ia, DAT_MEM_TYPE_VIRTUAL, {bytes.data()}, bytes.size(), node.pz,
                               DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, nullptr, nullptr, nullptr, nullptr);
            require(gives(actual, DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY_REGION), describe(actual));
        });
        require(contains(log, "cannot register 1024 KiB on rxe0: the locked-memory limit is 64 KiB (raise ulimit -l)"),
                log);
    }};
    EXPECT_EQ(child.wait(), 0);
}

TEST(Fork, ChildKeepsRegisteredPagesWhereTheKernelCopiesThem) {
    Node node{"cma"};
    const Buffer& registered = node.buffer(pattern(1 << 20));
    EXPECT_EQ(Child{[&] { require(registered.bytes == pattern(1 << 20), "it has the bytes"); }}.wait(), 0);
}

}  // namespace
}  // namespace test
