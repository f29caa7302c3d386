// When the library names DAPL_LEGACY_EVENTS. That is the core's doing, and takes seconds, so only shm runs it.
#include <thread>

#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test {
namespace {

struct LegacyEvents : testing::Test {
    /// The hint is given once in a process, so each test has one of its own.
    static void expect_hints(size_t count, void (*body)(Node& client, Node& server)) {
        int status = 0;
        const std::string log = log_of([&] {
            status = Child{[&] {
                         Node client;
                         Node server;
                         body(client, server);
                     }}.wait();
        });
        EXPECT_EQ(status, 0) << log;
        size_t found = 0;
        for (size_t at = 0; (at = log.find("DAPL_LEGACY_EVENTS=1", at)) != std::string::npos; ++at) ++found;
        EXPECT_EQ(found, count) << log;
    }
};

void sleep_beside_an_unsignalled_completion(Node& client, Node& server) {
    DAT_EP_ATTR attributes = server.defaults();
    attributes.recv_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
    must(dat_ep_free(server.ep));
    server.ep = server.make_ep(&attributes);
    connect(client, client.ep, server, server.ep);
    must(receive(server.ep, server.buffer(8).local(), 0, DAT_COMPLETION_UNSIGNALLED_FLAG));
    const DAT_LMR_TRIPLET message = client.buffer(8).local();
    const std::jthread sender{[&] {
        DAT_EVENT event{};
        eventually([&] { return DAT_GET_TYPE(dat_evd_dequeue(server.receives, &event)) == DAT_INVALID_STATE; });
        must(send(client.ep, message));
    }};
    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    must(dat_evd_wait(server.receives, 5'000'000, 1, &event, &remaining));
}

void time_out_two_datagram_connects(Node& client, Node& server) {
    const DAT_EP_ATTR attributes = client.datagram_attributes();
    for (int count = 0; count < 2; ++count) {
        client.start_connect(client.make_ep(&attributes), server, {}, a_moment);
        next_event(client.connections);
    }
}

TEST_F(LegacyEvents, AreSuggestedOnceToAWaiterBesideQuietEvents) {
    expect_hints(1, sleep_beside_an_unsignalled_completion);
}

TEST_F(LegacyEvents, AreNotSuggestedOnceTheyAreOn) {
    const Setting legacy{"DAPL_LEGACY_EVENTS", "1"};
    expect_hints(0, sleep_beside_an_unsignalled_completion);
}

TEST_F(LegacyEvents, AreSuggestedOnceWhenDatagramConnectsTimeOut) { expect_hints(1, time_out_two_datagram_connects); }

}  // namespace
}  // namespace test
