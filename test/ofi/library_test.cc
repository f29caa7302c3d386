// How ofi uses libfabric, seen through the calls that it makes.
#include <sys/resource.h>

#include <atomic>
#include <map>

#include "test/faults/fabric_injection.h"
#include "test/support/fixtures.h"
#include "test/support/remote.h"

namespace test {
namespace {

using faults::FabricCall;

thread_local std::map<FabricCall, int>* counts;
std::atomic<int> domains_opened;
/// While it is not 0, only one post in so many is taken.
std::atomic<unsigned> posts_to_one_taken;
std::atomic<unsigned> posts_offered;

using OfiCalls = Connected;

TEST_F(OfiCalls, PostThatLibfabricHasNoRoomForIsOfferedAgain) {
    posts_to_one_taken = 3;
    const struct Restore {
        ~Restore() { posts_to_one_taken = 0; }
    } restore;
    DAT_EP_HANDLE from = client.make_ep();
    DAT_EP_HANDLE to = server.make_ep();
    connect(client, from, server, to);
    for (const size_t size : {1, 100, 5000, 70'000, 2'000'000}) {
        const Buffer& source = client.buffer(pattern(size));
        const Buffer& inbox = server.buffer(size);
        const Buffer& copy = client.buffer(size);
        must(receive(to, inbox.local()));
        must(send(from, source.local()));
        must(read(from, copy.local(), inbox.remote()));
        expect_success(server.receives);
        for (int count = 0; count < 2; ++count) expect_success(client.requests);
        EXPECT_TRUE(copy.bytes == source.bytes) << size;
    }
    must(dat_ep_disconnect(from, DAT_CLOSE_GRACEFUL_FLAG));
    expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST(OfiStream, BurstOfSmallPostsTakesFewCalls) {
    constexpr int count = 200;
    Remote remote{[](Node& node, Buffer&) { accept_next(node); }};
    Node client;
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_request_dtos = count;
    client.ep = client.make_ep(&attributes);
    remote.connect(client);
    remote.child.stop();  // So the posts outrun their ACKs on any machine.
    const DAT_LMR_TRIPLET source = client.buffer(8).local();
    std::map<FabricCall, int> calls;
    counts = &calls;
    for (int index = 0; index < count; ++index) must(write(client.ep, source, remote.card.memory));
    counts = nullptr;
    EXPECT_LT(calls[FabricCall::post], count / 10);
}

/// libfabric's time for a read of a queue, or for a close, grows with the endpoints on that queue.
TEST(OfiCrowd, ConnectionsAreSpreadOverQueuesOfWhichAnEmptyPollReadsFew) {
    constexpr int count = 1100;
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    if (files.rlim_max < rlim_t{3} * count || setrlimit(RLIMIT_NOFILE, &files) != 0)
        GTEST_SKIP() << "ulimit -n is too low";
    Node client;
    Node server;
    domains_opened = 0;
    for (int index = 0; index < count; ++index) connect(client, client.make_ep(), server, server.make_ep());
    EXPECT_GE(domains_opened / 2, count / (client.has_new_libfabric() ? 1024 : 32));

    constexpr int polls = 1000;
    std::map<FabricCall, int> calls;
    counts = &calls;
    DAT_EVENT event;
    for (int poll = 0; poll < polls; ++poll) dat_evd_dequeue(client.receives, &event);
    counts = nullptr;
    EXPECT_LT(calls[FabricCall::read_completions], 2 * polls);
}

}  // namespace

int faults::fabric_failure_of(FabricCall call) {
    if (counts != nullptr) ++(*counts)[call];
    if (call == FabricCall::open_domain) ++domains_opened;
    const unsigned period = posts_to_one_taken;
    return call == FabricCall::post && period != 0 && ++posts_offered % period != 0 ? EAGAIN : 0;
}

}  // namespace test
