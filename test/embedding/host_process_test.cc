// What an MPI process does around the library. DAPL_TEST_ADAPTER names the adapter.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <filesystem>
#include <set>

#include "test/support/fixtures.h"
#include "test/support/remote.h"

namespace {

/// Every allocation and release, in any thread, frees one of these, as a registration cache might.
std::vector<DAT_LMR_HANDLE>* cached_regions = nullptr;
std::atomic<long> regions_left;
std::atomic<long> regions_freed;
thread_local int yields = 0;

void evict() {
    static thread_local bool is_inside = false;
    if (regions_left <= 0 || std::exchange(is_inside, true)) return;
    if (const long index = --regions_left; index >= 0 && dat_lmr_free((*cached_regions)[index]) == DAT_SUCCESS)
        ++regions_freed;
    is_inside = false;
}

}  // namespace

extern "C" {

void* real_malloc(size_t size) asm("__libc_malloc");
void real_free(void* block) asm("__libc_free");

void* malloc(size_t size) {
    evict();
    return real_malloc(size);
}

void free(void* block) {
    evict();
    real_free(block);
}

int sched_yield() {
    ++yields;
    return static_cast<int>(syscall(SYS_sched_yield));
}

int munmap(void* address, size_t length) {
    evict();
    return static_cast<int>(syscall(SYS_munmap, address, length));
}
}

namespace test {
namespace {

void exchange(Node& client, DAT_EP_HANDLE from, Node& server, DAT_EP_HANDLE to, Buffer& source) {
    Buffer& target = server.buffer(source.bytes.size());
    must(receive(to, target.local()));
    must(dat_ep_post_send(from, 12, source.pieces(12).data(), {}, plain));
    expect_success(client.requests);
    expect_success(server.receives);
    require(target.bytes == source.bytes, "the data differs");
}

TEST_F(TwoNodes, AllocatorMayFreeRegionsFromInsideAnyCall) {
    std::vector<DAT_LMR_HANDLE> regions(2000);
    for (size_t index = 0; index < regions.size(); ++index)
        regions[index] = (index % 2 == 0 ? client : server).buffer(8).lmr;
    cached_regions = &regions;
    regions_left = std::ssize(regions);
    while (regions_left > 0) {
        DAT_EP_HANDLE from = client.make_ep();
        DAT_EP_HANDLE to = server.make_ep();
        connect(client, from, server, to);
        Buffer& source = client.buffer(pattern(100'000));
        exchange(client, from, server, to, source);
        must(dat_ep_disconnect(from, DAT_CLOSE_GRACEFUL_FLAG));
        expect_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        for (DAT_EP_HANDLE ep : {from, to}) must(dat_ep_free(ep));
        must(dat_lmr_free(source.lmr));
    }
    EXPECT_TRUE(eventually([&] { return regions_freed == std::ssize(regions); }));
}

/// What a program would inherit, such as "7 socket:[1234]".
std::set<std::string> inheritable_descriptors() {
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
        const int descriptor = std::stoi(entry.path().filename());
        if (fcntl(descriptor, F_GETFD) == 0)
            found.insert(std::to_string(descriptor) + ' ' + read_symlink(entry).string());
    }
    return found;
}

TEST(OtherPrograms, InheritNoDescriptor) {
    const std::set<std::string> before = inheritable_descriptors();
    Node client;
    Node server;
    connect(client, client.ep, server, server.ep);
    exchange(client, client.ep, server, server.ep, client.buffer(pattern(100'000)));
    if (!client.named("DAT_IB_UD").empty()) {
        const std::array attributes{client.datagram_attributes(), server.datagram_attributes()};
        resolve(client, client.make_ep(&attributes.front()), server, server.make_ep(&attributes.back()));
    }
    DAT_FD descriptor = -1;
    DAT_CNO_HANDLE cno = nullptr;
    must(dat_cno_fd_create(server.ia, &descriptor, &cno));
    EXPECT_EQ(inheritable_descriptors(), before);
}

TEST_F(Connected, OtherProgramsRunBesideIt) {
    Buffer& source = client.buffer(pattern(100'000));
    EXPECT_EQ(pclose(popen("true", "r")), 0);
    // This one runs the exit handlers, with a copy of every object.
    Child child{[] { std::exit(0); }};
    source.bytes[0] ^= 1;
    EXPECT_EQ(child.wait(), 0);
    exchange(client, client.ep, server, server.ep, source);
}

TEST_F(OneNode, EndlessPollingGivesWayOnlyWherePeersShareTheProcessors) {
    DAT_EVENT event{};
    yields = 0;
    for (int poll = 0; poll < 1024; ++poll) EXPECT_DAT(dat_evd_dequeue(node.receives, &event), DAT_QUEUE_EMPTY);
    const int in_software = 1024 / (adapter_name() == "ofa-v2-tcp" ? 16 : 256);
    EXPECT_EQ(yields, node.named("DAT_IB_PORT_NUMBER").empty() ? in_software : 0);
}

TEST_F(OneNode, FreeingTheAsyncDispatcherIsRefusedQuietly) {
    EXPECT_EQ(log_of([&] { EXPECT_EQ(DAT_GET_TYPE(dat_evd_free(node.async_events)), DAT_INVALID_STATE); }), "");
}

TEST(Logging, AtInfoEachEndpointSaysWhatWentThroughIt) {
    const Setting level{"DAPL_LOG", "info"};
    const std::string log = log_of([] {
        Node client;
        Node server;
        connect(client, client.ep, server, server.ep);
        exchange(client, client.ep, server, server.ep, client.buffer(pattern(100)));
    });
    EXPECT_TRUE(contains(log, "posted 1 sends, 0 RDMA writes and 0 RDMA reads")) << log;
}

TEST(Exit, WithEverythingOpenIsCleanAndEndsTheConnection) {
    Remote remote{[](Node& node, Buffer& memory) {
        accept_next(node);
        must(receive(node.ep, memory.local()));
        expect_success(node.receives);
        std::exit(0);
    }};
    Node client;
    remote.connect(client);
    must(send(client.ep, client.buffer(8).local()));
    EXPECT_EQ(remote.child.wait(), 0);
    const auto number = next_event(client.connections).event_number;
    EXPECT_TRUE(number == DAT_CONNECTION_EVENT_DISCONNECTED || number == DAT_CONNECTION_EVENT_BROKEN) << number;
}

}  // namespace
}  // namespace test
