// Faults that come from outside the library, on the adapter that DAPL_TEST_ADAPTER names.
#include <csignal>
#include <thread>

#include "test/support/fixtures.h"
#include "test/support/remote.h"

namespace test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Where the peer is when it meets its fate.
enum class Moment { before_it_hears, before_it_answers, after_it_answers, connected, receiving };
enum class Fate { lives, stopped, killed };

/// Retries end within the tests' patience. On ucm, only they and the keepalive can show that a peer has died.
struct QuickRetries {
    const std::array<Setting, 6> settings{{{"DAPL_UCM_REP_TIME", "200"},
                                           {"DAPL_UCM_RTU_TIME", "200"},
                                           {"DAPL_UCM_RETRY", "3"},
                                           {"DAPL_ACK_TIMER", "15"},
                                           {"DAPL_UCM_KEEPALIVE_S", "1"},
                                           {"DAPL_LOG", "silent"}}};
};

struct Peer : QuickRetries, testing::TestWithParam<Moment> {
    /// Brings the remote server and `client` to the moment, and then deals the fate.
    struct Scene {
        Scene(Moment moment, Fate fate)
            : remote{[&](Node& node, Buffer& memory) {
                  if (moment == Moment::before_it_hears) return;
                  DAT_CR_HANDLE cr = node.next_request();
                  if (moment >= Moment::after_it_answers) must(dat_cr_accept(cr, node.ep, 0, nullptr));
                  if (moment >= Moment::connected) expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
                  if (moment == Moment::receiving) must(receive(node.ep, memory.local()));
                  ready.put(true);
              }} {
            must(receive(client.ep, buffer.local()));
            if (moment == Moment::before_it_hears && fate != Fate::lives) remote.child.stop();
            start_connect(client.ep, remote.card);
            require(moment == Moment::before_it_hears || ready.take<bool>(), "the peer is there");
            if (moment >= Moment::connected) expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
            for (int count = 0; moment == Moment::receiving && count < 3; ++count)
                must(send(client.ep, buffer.local()));
            if (fate != Fate::lives) remote.child.signal(fate == Fate::stopped ? SIGSTOP : SIGKILL);
        }

        Pipe ready;
        Remote remote;
        Node client;
        Buffer& buffer = client.buffer(100'000);
    };
};

TEST_P(Peer, ThatIsKilledEndsTheConnectionAndFlushes) {
    Scene scene{GetParam(), Fate::killed};
    const Node& client = scene.client;
    ASSERT_TRUE(eventually([&] {
        DAT_EP_STATE state{};
        must(dat_ep_get_status(client.ep, &state, nullptr, nullptr));
        return state == DAT_EP_STATE_DISCONNECTED;
    }));
    DAT_EVENT_NUMBER last = next_event(client.connections).event_number;
    if (last == DAT_CONNECTION_EVENT_ESTABLISHED) last = next_event(client.connections).event_number;
    EXPECT_NE(last, DAT_CONNECTION_EVENT_ESTABLISHED);
    EXPECT_EQ(next_completion(client.receives).status, DAT_DTO_ERR_FLUSHED);
}

TEST_P(Peer, AliveStoppedOrDeadDoesNotHoldUpAnAbruptClose) {
    for (const Fate fate : {Fate::lives, Fate::stopped, Fate::killed}) {
        Scene scene{GetParam(), fate};
        DAT_EVD_HANDLE idle = scene.client.make_evd(DAT_EVD_DTO_FLAG);
        DAT_EVENT event{};
        std::thread waiter{[&] {
            DAT_EVENT never{};
            DAT_COUNT remaining = 0;
            EXPECT_DAT(dat_evd_wait(idle, DAT_TIMEOUT_INFINITE, 1, &never, &remaining), DAT_ABORT);
        }};
        EXPECT_TRUE(eventually([&] { return DAT_GET_TYPE(dat_evd_dequeue(idle, &event)) == DAT_INVALID_STATE; }));
        const auto start = Clock::now();
        must(dat_ia_close(std::exchange(scene.client.ia, nullptr), DAT_CLOSE_ABRUPT_FLAG));
        waiter.join();
        EXPECT_LT(Clock::now() - start, 1s);
        EXPECT_TRUE(eventually([] { return service_threads() == 0; }));
    }
}

INSTANTIATE_TEST_SUITE_P(EachMoment, Peer,
                         testing::Values(Moment::before_it_hears, Moment::before_it_answers, Moment::after_it_answers,
                                         Moment::connected, Moment::receiving));

struct Outside : QuickRetries, testing::Test {};

TEST_F(Outside, ClientThatIsKilledBeforeOrAfterTheAcceptFailsIt) {
    for (const bool is_accepted_first : {false, true}) {
        Pipe cards;
        Child client{[&] {
            const Node node;
            start_connect(node.ep, cards.take<Card>());
            pause();
        }};
        Node server;
        cards.put(card_of(server));
        DAT_CR_HANDLE cr = server.next_request();
        client.stop();
        if (is_accepted_first) must(dat_cr_accept(cr, server.ep, 0, nullptr));
        client.signal(SIGKILL);
        client.wait();
        if (!is_accepted_first) must(dat_cr_accept(cr, server.ep, 0, nullptr));
        expect_failed_accept(server);
    }
}

TEST_F(Outside, ServerWithoutDescriptorsRestsAndThenServesAgain) {
    Pipe cards;
    Pipe attempts;
    Child client{[&] {
        const Node node;
        const auto card = cards.take<Card>();
        // The first attempt may be refused, or may wait.
        for (bool is_first = true;; is_first = false) {
            start_connect(node.make_ep(), card);
            if (is_first) attempts.put(true);
            if (next_event(node.connections).event_number == DAT_CONNECTION_EVENT_ESTABLISHED) pause();
            std::this_thread::sleep_for(20ms);
        }
    }};
    Child server{[&] {
        Node node;
        const Card card = card_of(node);
        const Setting apart{"DAPL_SHARED_OPENS", "0"};  // So an open needs descriptors.
        std::optional<NoFreeDescriptors> starved{std::in_place};
        DAT_EVD_HANDLE async_events = nullptr;
        DAT_IA_HANDLE ia = nullptr;
        require(gives(dat_ia_open(adapter_name().c_str(), 8, &async_events, &ia), DAT_INSUFFICIENT_RESOURCES,
                      DAT_RESOURCE_DEVICE),
                "an open is refused");

        cards.put(card);
        require(attempts.take<bool>(), "the client tries");
        const std::clock_t before = std::clock();
        std::this_thread::sleep_for(300ms);
        require(std::clock() - before < CLOCKS_PER_SEC / 10, "it does not spin");
        starved.reset();
        accept_next(node);
    }};
    EXPECT_EQ(server.wait(), 0);
}

TEST_F(Outside, RequestsThatNobodyAnswersStopAtTheBacklog) {
    constexpr int backlog = 20;
    const Setting small{"DAPL_CR_BACKLOG", std::to_string(backlog)};
    const Setting patient{"DAPL_UCM_RETRY", "10"};
    Node client;
    Node server;
    for (int count = 0; count < backlog; ++count) client.start_connect(client.make_ep(), server);
    DAT_CR_HANDLE waiting = nullptr;
    for (int count = 0; count < backlog; ++count) waiting = server.next_request();
    client.start_connect(client.make_ep(), server);
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);

    must(dat_cr_reject(waiting, 0, nullptr));
    expect_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
    connect(client, client.ep, server, server.ep);
}

TEST(Exit, NamesWhatIsLeftOnlyWhenAsked) {
    for (const char* is_asked : {"0", "1"}) {
        pid_t process = 0;
        const std::string log = log_of([&] {
            Child child{[&] {
                const Setting report{"DAPL_REPORT_LEAKS", is_asked};
                Node{}.close();
                Node left;
                left.buffer(8);
                std::exit(0);
            }};
            process = child.pid();
            EXPECT_EQ(child.wait(), 0);
        });
        EXPECT_EQ(log, *is_asked == '0'
                           ? ""
                           : log_line("at exit, " + adapter_name() + " is still open, with 1 EP, 4 EVD, 1 LMR, 1 PZ",
                                      process));
    }
}

}  // namespace
}  // namespace test
