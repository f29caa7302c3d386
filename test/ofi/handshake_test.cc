// How ofi opens, listens and connects, and what it does with clients that are not its own kind.
#include <dlfcn.h>
#include <spawn.h>

#include <csignal>

#include "providers/ofi/frame.h"
#include "test/ofi/raw_client.h"
#include "test/support/fixtures.h"
#include "test/support/live_log.h"
#include "test/support/remote.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

using dapl::ofi::Header;
using dapl::ofi::Hello;
using Ofi = Connected;

TEST_F(Ofi, GarbageOrSilenceOnAListeningPortAffectsNoConnectionAndLeavesNothing) {
    const size_t descriptors = open_descriptors();
    {
        const RawClient silent{server};
        const Hello request{.kind = Hello::Kind::req, .qualifier = server.qualifier};
        for (const size_t size : {size_t{1}, Hello::greeting_size, sizeof request - 1}) {
            const RawClient half{server};
            half.say(bytes_of(request, size));
            expect_working_connection(client, server);
        }
        for (const auto& garbage :
             {pattern(8), pattern(100'000), bytes_of(Hello{.kind = Hello::Kind::rtu, .qualifier = server.qualifier})}) {
            const RawClient raw{server};
            raw.say(garbage);
            expect_message_passes(client, client.ep, server, server.ep);
            raw.wait_until_hung_up();
        }
    }
    // Three more connections stay, and each has two ends.
    EXPECT_TRUE(eventually([&] { return open_descriptors() == descriptors + 6; }));
    EXPECT_TRUE(stays_empty(server.arrivals));
    expect_message_passes(client, client.ep, server, server.ep);
}

TEST_F(Ofi, FrameThatMakesNoSenseBreaksItsOwnConnectionAndSaysSo) {
    using dapl::ofi::Kind;
    for (const auto& frame : {pattern(sizeof(Header)), bytes_of(Header{.kind = Kind::ack, .acked = 1}),
                              bytes_of(Header{.kind = Kind::response, .payload = 8, .length = 8})}) {
        const LiveLog log;
        const RawClient raw{server};
        raw.join(server, server.make_ep());
        raw.say(frame);
        expect_event(server.connections, DAT_CONNECTION_EVENT_BROKEN);
        raw.wait_until_hung_up();
        EXPECT_TRUE(is_one_line_with(log.await(1), {"the peer sent a frame that makes no sense"}));
        expect_message_passes(client, client.ep, server, server.ep);
    }
}

TEST_F(Ofi, ClientOfAnotherVersionIsRefusedWithAMessageThatSaysSo) {
    for (const auto& [opening, text] :
         {std::pair{bytes_of(Hello{.version = 7}), "speaks version 7 "}, {pattern(32), "an older dapl-ng?"}}) {
        const LiveLog log;
        const RawClient raw{server};
        raw.say(opening);
        EXPECT_EQ(raw.hear().version, dapl::ofi::protocol_version);
        EXPECT_TRUE(is_one_line_with(log.await(1), {"cannot accept the connection from 127.0.0.1 port ", text}));
    }
    EXPECT_TRUE(stays_empty(server.arrivals));
}

TEST_F(Ofi, ListensOnlyAtItsOwnAddress) {
    Card card = card_of(server);
    reinterpret_cast<sockaddr_in&>(card.address).sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
    start_connect(client.make_ep(), card);
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(TwoNodes, ConnectToAnotherQualifierWithTheSamePortIsRefused) {
    must(dat_psp_create(server.ia, 70'000, server.arrivals, DAT_PSP_CONSUMER_FLAG, &server.psp));
    Card card = card_of(server);
    card.qualifier = 7536;
    const LiveLog log;
    start_connect(client.ep, card);
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    EXPECT_TRUE(
        contains(testing::PrintToString(log.await(2)), "nothing listens there (its port is taken by qualifier 70000)"));
    EXPECT_TRUE(stays_empty(server.arrivals));
}

TEST(OfiPeer, ThatIsOutOfDescriptorsIsNotTakenForAFirewallAndAnswersLater) {
    const Setting soon{"DAPL_PENDING_WARNING_S", "1"};
    const LiveLog log;
    const Pipe starved;
    const Pipe release;
    const Remote remote{[&](Node& node, Buffer&) {
        {
            const NoFreeDescriptors none;
            starved.put(true);
            require(release.take<bool>(), "the client has complained");
        }
        accept_next(node);
    }};
    const Node client;
    ASSERT_TRUE(starved.take<bool>());
    start_connect(client.ep, remote.card);
    EXPECT_TRUE(
        is_one_line_with(log.await(1), {"still connecting", "the program there has not accepted or rejected it"}));
    EXPECT_TRUE(is_one_line_with(log.await(1, remote.child.pid()), {"accept", "ulimit -n"}));
    release.put(true);
    expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

TEST(OfiPeer, ThatIsKilledIsMissedThoughAProgramThatItStartedLivesOn) {
    const Pipe started;
    Remote remote{[&](Node& node, Buffer&) {
        accept_next(node);
        pid_t sleeper = 0;
        std::array<const char*, 3> words{"sleep", "60", nullptr};
        require(posix_spawnp(&sleeper, words[0], nullptr, nullptr, const_cast<char**>(words.data()), environ) == 0,
                "it starts");
        started.put(sleeper);
    }};
    Node client;
    remote.connect(client);
    const auto sleeper = started.take<pid_t>();
    remote.child.signal(SIGKILL);
    EXPECT_EQ(remote.child.wait(), 128 + SIGKILL);
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    EXPECT_DAT(dat_evd_wait(client.connections, patience, 1, &event, &more), DAT_SUCCESS);
    EXPECT_EQ(event.event_number, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_DAT(dat_psp_create(client.ia, remote.card.qualifier, client.arrivals, DAT_PSP_CONSUMER_FLAG, &client.psp),
               DAT_SUCCESS);
    kill(sleeper, SIGKILL);
}

TEST(OfiLine, NamesTcpOrNothingAndLoadsNoLibfabricWhateverItsVariablesSay) {
    const Setting provider{"FI_PROVIDER", "psm2"};
    const TemporaryConf conf{conf_line("plain", "libdaplofi.so.2", "lo 0") +
                             conf_line("tcp", "libdaplofi.so.2", "lo 0 tcp")};
    for (const char* name : {"plain", "tcp"}) EXPECT_DAT(try_open(name), DAT_SUCCESS);
    EXPECT_EQ(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD), nullptr);
}

}  // namespace
}  // namespace test
