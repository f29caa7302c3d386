// What a line that names a provider of libfabric does to the process. Each test has a process of its own, since
// libfabric is loaded once. DAPL_TEST_ADAPTER names an adapter on it.
#include <dlfcn.h>

#include <csignal>

#include "test/support/fixtures.h"
#include "test/support/live_log.h"
#include "test/support/remote.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

/// Runs the rest of a test in a new copy of this program.
template <class Body>
void in_a_new_process(Body body) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto run = [&] {
        EXPECT_EQ(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD), nullptr);
        body();
        const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
        for (int each = 0; each < result.total_part_count(); ++each) std::cerr << result.GetTestPartResult(each);
        std::exit(result.Failed() ? 1 : 0);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

std::vector<std::pair<sighandler_t, int>> signal_actions() {
    std::vector<std::pair<sighandler_t, int>> actions;
    for (int number = 1; number < NSIG; ++number) {
        struct sigaction action {};
        sigaction(number, nullptr, &action);
        actions.emplace_back(action.sa_handler,
                             action.sa_flags & (SA_SIGINFO | SA_RESTART | SA_RESETHAND | SA_ONSTACK));
    }
    return actions;
}

void set_handlers(sighandler_t handler) {
    for (const int number : {SIGINT, SIGSEGV, SIGBUS, SIGABRT, SIGUSR2}) std::signal(number, handler);
}

TEST(FabricLine, LeavesEverySignalHandlerAsItWasAtEachOpen) {
    in_a_new_process([] {
        const std::array<sighandler_t, 2> handlers{[](int) { _exit(2); }, [](int) { _exit(3); }};
        for (const sighandler_t handler : handlers) {
            set_handlers(handler);
            const auto before = signal_actions();
            {
                Node client;
                Node server;
                expect_working_connection(client, server);
                EXPECT_EQ(signal_actions(), before);
            }
            EXPECT_EQ(signal_actions(), before);
        }
    });
}

/// The provider "shm" sets its handlers only when it is first used.
TEST(RealFabricLine, LeavesTheHandlersAlsoWhenAPlugInSetsItsOwnLater) {
    in_a_new_process([] {
        const Node first{"fi-rxm"};
        set_handlers([](int) { _exit(2); });
        const auto before = signal_actions();
        const Node second{"fi-shm"};
        EXPECT_EQ(signal_actions(), before);
    });
}

TEST(FabricLine, LetsTheProgramExitInTheMiddleOfATransfer) {
    in_a_new_process([] {
        auto& client = *new Node;
        auto& server = *new Node;
        connect(client, client.ep, server, server.ep);
        const DAT_LMR_TRIPLET source = client.buffer(16 << 20).local();
        const DAT_RMR_TRIPLET target = server.buffer(16 << 20).remote();
        for (int count = 0; count < 8; ++count) must(write(client.ep, source, target));
        expect_success(client.requests);
    });
}

std::string refusal_of(const char* adapter) {
    return log_of([&] { EXPECT_DAT(try_open(adapter), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE); });
}

TEST(RealFabricLine, NamesFiProviderOnlyWhereThatIsInTheWay) {
    for (const std::string filter : {"udp", "^shm"}) {
        in_a_new_process([&] {
            const Setting provider{"FI_PROVIDER", filter};
            EXPECT_TRUE(
                contains(refusal_of("fi-shm"), "FI_PROVIDER=" + filter + " hides libfabric's provider \"shm\""));
            EXPECT_DAT(try_open("fi-rxd"), DAT_SUCCESS);
        });
    }
    in_a_new_process([] {
        const Setting provider{"FI_PROVIDER", "nonesuch,shm"};
        const TemporaryConf conf{conf_line("odd", "libdaplofi.so.2", "lo 0 nonesuch") +
                                 conf_line("elsewhere", "libdaplofi.so.2", "lo 0 shm card9")};
        const std::string line = refusal_of("odd");
        EXPECT_TRUE(contains(line, "libfabric has no provider \"nonesuch\" on this host") &&
                    !contains(line, "FI_PROVIDER"))
            << line;
        EXPECT_TRUE(contains(refusal_of("elsewhere"), "\"shm\" with the domain card9"));
    });
}

TEST(FabricLine, RefusesAPeerWithAnotherCarrierAndBothSidesSayWhy) {
    Node fabric;
    Node tcp{"ofa-v2-tcp"};
    const std::string ours = '"' + fabric.named("DAT_OFI_PROVIDER") + '"';
    for (const auto& [client, server] : {std::pair{&fabric, &tcp}, {&tcp, &fabric}}) {
        const LiveLog log;
        client->start_connect(client->ep, *server);
        expect_event(client->connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        const std::vector<std::string> lines = log.await(2);
        ASSERT_EQ(lines.size(), 2U);
        for (const std::string& each : lines)
            EXPECT_TRUE(contains(each, "its carrier is") && contains(each, "\"tcp\"") && contains(each, ours)) << each;
        EXPECT_TRUE(stays_empty(server->arrivals));
    }
}

}  // namespace
}  // namespace test
