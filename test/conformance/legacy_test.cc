// What programs that were debugged against the reference rely on, where test/differential cannot force the timing.
#include "test/support/fixtures.h"

namespace test {
namespace {

TEST_F(TwoNodes, RequestsPostedStraightAfterAnAcceptGoOutInOrder) {
    if (server.is_iwarp()) GTEST_SKIP() << "on iWARP the passive side must not send first (see doc/cards.md)";
    for (int round = 0; round < 10; ++round) {
        DAT_EP_HANDLE active = client.make_ep();
        DAT_EP_HANDLE passive = server.make_ep();
        Buffer& target = client.buffer(300);
        const Buffer& first = server.buffer(pattern(300, 1));
        const Buffer& last = server.buffer(pattern(300, 2));
        must(receive(active, client.buffer(8).local()));
        client.start_connect(active, server);
        must(dat_cr_accept(server.next_request(), passive, 0, nullptr));
        must(write(passive, first.local(), target.remote(), 1));
        must(write(passive, last.local(), target.remote(), 2));
        expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        must(send(passive, first.local(0, 8), 3));

        for (const uint64_t value : {1, 2, 3}) EXPECT_EQ(expect_success(server.requests).user_cookie.as_64, value);
        expect_success(client.receives);
        EXPECT_EQ(target.bytes, last.bytes);
    }
}

TEST_F(TwoNodes, NegativeCountsOfReadsAllowReads) {
    DAT_EP_ATTR attributes = client.defaults();
    attributes.max_rdma_read_in = attributes.max_rdma_read_out = -1;
    DAT_EP_HANDLE active = client.make_ep(&attributes);
    connect(client, active, server, server.make_ep(&attributes));
    Buffer& copy = client.buffer(300);
    must(read(active, copy.local(), server.buffer(pattern(300)).remote()));
    expect_success(client.requests);
    EXPECT_EQ(copy.bytes, pattern(300));
}

TEST_F(TwoNodes, RequestPostedAfterAnAcceptThatFailsStillCompletes) {
    client.start_connect(nullptr, server);
    DAT_CR_HANDLE request = server.next_request();
    const DAT_RMR_TRIPLET remote = client.buffer(8).remote();
    must(dat_ep_free(client.ep));
    must(dat_cr_accept(request, server.ep, 0, nullptr));
    must(read(server.ep, server.buffer(8).local(), remote, 7));
    const auto completion = next_completion(server.requests);
    EXPECT_EQ(std::pair(completion.user_cookie.as_64, completion.status), std::pair(7UL, DAT_DTO_ERR_FLUSHED));
}

}  // namespace
}  // namespace test
