// Jobs are staged stuck on the adapter that DAPL_TEST_ADAPTER names, and `datctl show` must name the cause of each.
// They all start together, since each must have been stuck for some seconds.
#include <thread>

#include "test/datctl/command.h"

namespace test {
namespace {

using namespace std::chrono_literals;

struct Stage {
    const char* name;
    const char* kind;  ///< That of a finding, or else the verdict.
    const char* words;
    /// The job idles once this returns. It returns false if the adapter cannot be stuck in that way.
    bool (*run)(Node& client, Node& server);
};

bool send_without_receive(Node& client, Node& server) {
    if (client.is_iwarp()) return false;
    connect(client, client.ep, server, server.ep);
    // On a card this one is never retired, and must not be taken for the one that waits.
    must(write(client.ep, client.buffer(8).local(), server.buffer(8).remote(), 0, DAT_COMPLETION_SUPPRESS_FLAG));
    must(send(client.ep, client.buffer(8).local()));
    return true;
}

bool is_software(const Node& node) { return std::string{node.limits.vendor_name} == "dapl-ng"; }

bool leave_request(Node& client, Node& server) {
    client.start_connect(client.ep, server, {}, DAT_TIMEOUT_INFINITE);
    return server.next_request() != nullptr;
}

void complete_a_write(Node& client, Node& server) {
    connect(client, client.ep, server, server.ep);
    must(write(client.ep, client.buffer(8).local(), server.buffer(8).remote()));
}

template <class Step>
void keep_doing(Step step) {
    std::thread{[step] {
        for (;;) step();
    }}.detach();
}

const std::array stages = std::to_array<Stage>({
    {"SendWithoutReceive", "send-waits-for-receive", " s for .* qualifier [0-9]+.* to post a receive",
     send_without_receive},
    {"MessageThatNobodyReceives", "no-receive-posted",
     "a message from .* is waiting, and no receive has been posted for",
     [](Node& client, Node& server) { return is_software(client) && send_without_receive(client, server); }},
    {"ConnectWithNoAnswer", "connect-unanswered", "its connect to .* qualifier [0-9]+.* has had no answer for",
     leave_request},
    {"RequestThatNobodyAccepts", "request-not-accepted", "has waited [0-9]+ s for an accept or a reject",
     leave_request},
    {"NothingInARankThatComputesBesideAnEvent", "fine",
     "note: EVD .* it holds 1 event, and nobody has polled it or waited on it",
     [](Node& client, Node& server) {
         complete_a_write(client, server);
         std::this_thread::sleep_for(4500ms);
         return true;
     }},
    {"PollsThatFindNothing", "waiting", "waiting: it has looked for completions since 2[0-9-]+T[0-9:]+Z",
     [](Node& client, Node& server) {
         connect(client, client.ep, server, server.ep);
         keep_doing([evd = client.receives] {
             DAT_EVENT event{};
             dat_evd_dequeue(evd, &event);
             std::this_thread::sleep_for(100us);
         });
         return true;
     }},
    {"WaitForAMessageThatNeverComes", "waiting", "and nothing has moved",
     [](Node& client, Node& server) {
         connect(client, client.ep, server, server.ep);
         keep_doing([evd = client.receives] {
             DAT_EVENT event{};
             DAT_COUNT remaining = 0;
             dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &remaining);
         });
         return true;
     }},
    {"NothingInAJobThatPollsOneEvdInVainWhileAnotherMoves", "fine", "Nothing looks wrong",
     [](Node& client, Node& server) {
         connect(client, client.ep, server, server.ep);
         keep_doing([&client, source = client.buffer(8).local(), target = server.buffer(8).remote()] {
             must(write(client.ep, source, target));
             expect_success(client.requests);
             for (int count = 0; count < 100; ++count) {
                 DAT_EVENT event{};
                 dat_evd_dequeue(client.receives, &event);
             }
             std::this_thread::sleep_for(50ms);
         });
         std::this_thread::sleep_for(4500ms);
         return true;
     }},
    {"WaitForMoreEventsThanWillCome", "below-threshold", "s for 2 events, and it holds 1 event",
     [](Node& client, Node& server) {
         complete_a_write(client, server);
         std::thread{[evd = client.requests] {
             DAT_EVENT event{};
             DAT_COUNT remaining = 0;
             dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 2, &event, &remaining);
         }}.detach();
         return true;
     }},
    {"LmrsThatOnlyGrow", "lmrs-only-grow", "its LMRs have only grown for [0-9]+ s, from 0 to",
     [](Node& client, Node& /*server*/) {
         for (int count = 0; count < 120; ++count) {
             client.buffer(64);
             std::this_thread::sleep_for(30ms);
         }
         return true;
     }},
    {"FailureThatWasIgnored", "connection-failed", "failed [0-9]+ s ago: the connect timed out",
     [](Node& client, Node& server) {
         client.start_connect(client.ep, server, {}, 200'000);
         return next_event(client.connections).event_number == DAT_CONNECTION_EVENT_TIMED_OUT;
     }},
    {"NothingInAJobThatIsOnlyIdle", "fine", "Nothing looks wrong",
     [](Node& client, Node& server) {
         connect(client, client.ep, server, server.ep);
         expect_message_passes(client, client.ep, server, server.ep);
         must(receive(server.ep, server.buffer(8).local()));
         must(write(client.ep, client.buffer(8).local(), server.buffer(8).remote(), 0, DAT_COMPLETION_SUPPRESS_FLAG));
         std::this_thread::sleep_for(4500ms);  // Long enough for anything to look wrong.
         return true;
     }},
});

struct Job {
    explicit Job(const Stage& stage)
        : child{[&] {
              const Setting quiet{"DAPL_LOG", "silent"};
              Node client;
              Node server;
              is_staged.put(stage.run(client, server));
              for (;;) pause();
          }} {}

    Pipe is_staged;
    Child child;
};

struct StuckJob : Datctl, testing::WithParamInterface<size_t> {
    static void SetUpTestSuite() {
        for (const Stage& each : stages) jobs.push_back(std::make_unique<Job>(each));
    }
    static void TearDownTestSuite() { jobs.clear(); }

    static inline std::vector<std::unique_ptr<Job>> jobs;
};

TEST_P(StuckJob, ShowNamesTheCause) {
    const Stage& stage = stages[GetParam()];
    const Job& job = *jobs[GetParam()];
    if (!job.is_staged.take<bool>()) GTEST_SKIP() << "this adapter cannot be stuck in that way, or cannot tell";
    const std::string show = "show " + std::to_string(job.child.pid());

    nlohmann::json report;
    const auto is_found = [&] {
        std::this_thread::sleep_for(100ms);
        report = run(show + " --json").json();
        return report["verdict"] == stage.kind ||
               std::ranges::any_of(report["findings"], [&](const auto& each) { return each["kind"] == stage.kind; });
    };
    EXPECT_TRUE(eventually(is_found)) << report;
    const Outcome text = run(show);
    EXPECT_EQ(text.status, std::string_view{stage.kind} == "fine" ? 0 : 1);
    EXPECT_TRUE(matches(text.output, stage.words)) << text.output;
}

INSTANTIATE_TEST_SUITE_P(Each, StuckJob, testing::Range(size_t{0}, stages.size()),
                         [](const auto& info) { return stages[info.param].name; });

}  // namespace
}  // namespace test
