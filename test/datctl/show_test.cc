// datctl ps and datctl show: who may look, what they see, and processes and readers that misbehave.
#include <fcntl.h>

#include <csignal>
#include <thread>

#include "dat/common/inspection.h"
#include "test/datctl/command.h"
#include "test/support/remote.h"

namespace test {
namespace {

using namespace std::chrono_literals;

void idle(Node& /*node*/, Buffer& /*memory*/) {}
void accept_one(Node& node, Buffer& /*memory*/) { accept_next(node); }

/// A reader of our own. It returns a socket that is connected.
int dial(pid_t process) {
    const dat::inspection::SocketName name{process, 0};
    const int raw = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(::connect(raw, name.address(), name.size) == 0, "the process listens");
    return raw;
}

std::string read_all(int raw) {
    std::string bytes;
    std::array<char, 4096> block{};
    for (ssize_t size = 0; (size = ::read(raw, block.data(), block.size())) > 0;) bytes.append(block.data(), size);
    close(raw);
    return bytes;
}

size_t entries_in(const std::string& folder) { return std::distance(std::filesystem::directory_iterator{folder}, {}); }

struct Show : Datctl {
    [[nodiscard]] Outcome show(pid_t process, const std::string& options = "") const {
        return run("show " + std::to_string(process) + ' ' + options);
    }
    [[nodiscard]] nlohmann::json listed(pid_t process) const {
        const nlohmann::json processes = run("ps --json").json()["processes"];
        const auto found = std::ranges::find_if(processes, [&](const auto& each) { return each["pid"] == process; });
        return found != processes.end() ? *found : nlohmann::json{};
    }
    /// The build may be where nobody can read it.
    [[nodiscard]] Outcome as_nobody(const std::string& arguments) const {
        return shell("cd " + folder.string() + " && cp $DATCTL ${DATCTL%/*}/libdat2.so.2 . && chmod -R a+rX . && " +
                     "LD_LIBRARY_PATH=. setpriv --reuid 65534 ./datctl " + arguments + " 2>&1");
    }
    /// Both forms, and `datctl ps`, must give this cause.
    void expect_silence(pid_t process, const std::string& cause) const {
        const Outcome outcome = show(process, "--json 2>message");
        EXPECT_EQ(outcome.status, 1);
        EXPECT_TRUE(contains(outcome.json()["error"], cause)) << outcome.output;
        EXPECT_TRUE(contains(contents(folder / "message"), cause));
        EXPECT_TRUE(contains(listed(process)["error"], cause));
    }
};

TEST_F(Show, GivesEachObjectWithItsFiguresAndNoKeyOrPayload) {
    Remote remote{accept_one};
    Node node;
    remote.connect(node);
    node.listen();
    const std::string secret = "the payload is secret";
    const Buffer& buffer = node.buffer({secret.begin(), secret.end()});
    for (int count = 0; count < 3; ++count) must(write(node.ep, buffer.local(), remote.card.memory));
    expect_success(node.requests);
    must(receive(node.ep, buffer.local()));

    nlohmann::json adapter;
    ASSERT_TRUE(eventually([&] {
        adapter = show(getpid(), "--json").json()["adapters"].at(0);
        return adapter["eps"][0]["requests_outstanding"] == 0;
    }));
    const nlohmann::json& ep = adapter["eps"][0];
    EXPECT_TRUE(ep["state"] == "CONNECTED" && ep["peer_process"] == remote.child.pid() &&
                ep["qualifier"] == remote.card.qualifier && ep["writes"] == 3 &&
                ep["write_bytes"] == 3 * secret.size() && ep["receives_outstanding"] == 1)
        << ep;
    const auto evd =
        *std::ranges::find_if(adapter["evds"], [&](const auto& each) { return each["id"] == ep["request_evd"]; });
    EXPECT_TRUE(evd["events"] == 2 && evd["waiter"] == false) << evd;
    EXPECT_EQ(adapter["service_points"][0]["qualifier"], node.qualifier);
    EXPECT_TRUE(adapter["pzs"][0]["held_by"] == "1 EP, 1 LMR" && adapter["pzs"][0]["registered_bytes"] == secret.size())
        << adapter["pzs"];
    EXPECT_TRUE(listed(getpid())["adapters"] == nlohmann::json::array({"ofa-v2-shm"}) && listed(getpid())["eps"] == 1);

    const std::string text = show(getpid()).output;
    for (const char* line :
         {"^adapter ofa-v2-shm", "IA 1 holds 1 EP", "CONNECTED +0 +3 +0 +0 +- +1, [0-9]+ s old +127.0.0.1 qualifier",
          "DTO.* 2 of ", "listens on qualifier", "PZ 1 has 21 B registered, and is held by 1 EP, 1 LMR"})
        EXPECT_TRUE(matches(text, line)) << line << '\n' << text;
    const std::string raw = read_all(dial(getpid()));
    for (const std::string& hidden : {secret, '#' + std::to_string(buffer.remote_key) + '\0',
                                      '#' + std::to_string(remote.card.memory.rmr_context) + '\0'})
        EXPECT_FALSE(contains(raw, hidden)) << hidden;
    for (int count = 0; count < 2; ++count) expect_success(node.requests);  // The look has taken nothing away.
}

TEST_F(Show, NamesTheSuppressedMessageThatHoldsUpALaterRequestAndGivesEachItsOwnAge) {
    Remote remote{[](Node& node, Buffer& /*memory*/) {
        accept_next(node);
        node.ep = node.make_ep();
        accept_next(node);
    }};
    Node node;
    const std::array eps{node.ep, node.make_ep()};
    for (DAT_EP_HANDLE each : eps) {
        start_connect(each, remote.card);
        expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }
    DAT_LMR_TRIPLET source = node.buffer(8).local();
    DAT_RMR_TRIPLET target = remote.card.memory;
    constexpr auto suppressed = DAT_COMPLETION_SUPPRESS_FLAG;
    must(dat_ep_post_send_with_invalidate(eps[0], 1, &source, {}, suppressed, DAT_TRUE, target.rmr_context));
    must(dat_ib_post_rdma_write_immed(eps[1], 1, &source, cookie(0), &target, 0, suppressed));
    const auto look = [&] { return show(getpid(), "--json").json()["adapters"].at(0)["eps"]; };
    ASSERT_TRUE(eventually([&] { return look().at(1)["oldest_request_seconds"] >= 1; }));
    EXPECT_EQ(look().at(0)["awaited"], "");

    for (DAT_EP_HANDLE each : eps) must(write(each, source, target));
    const nlohmann::json found = look();
    EXPECT_EQ(found.at(0)["awaited"], "send with invalidate");
    EXPECT_EQ(found.at(1)["awaited"], "RDMA write with immediate data");
    for (const auto& ep : found)
        EXPECT_TRUE(ep["awaited_needs_receive"] == true && ep["awaited_seconds"] < ep["oldest_request_seconds"]) << ep;
}

TEST_F(Show, WatchGivesRatesAndEndsWithTheJob) {
    Pipe cards;
    Child writer{[&] { write_without_pause(cards.take<Card>()); }};
    Node node;
    cards.put(card_of(node, node.buffer(4096).remote()));
    accept_next(node);

    std::istringstream lines{show(writer.pid(), "--watch --interval 0.1 --count 2 --json").output};
    int samples = 0;
    for (std::string line; std::getline(lines, line); ++samples) {
        const auto rates = nlohmann::json::parse(line)["adapters"][0]["eps"][0]["per_second"];
        EXPECT_TRUE(rates["writes"] > 0 && rates["sends"] == 0) << rates;
        EXPECT_NEAR(rates["write_bytes"].get<double>() / rates["writes"].get<double>(), 4096, 1);
    }
    EXPECT_EQ(samples, 2);

    const std::jthread ender{[&] {
        eventually([&] { return contains(contents(folder / "rates"), "Nothing looks wrong"); });
        must(dat_ep_disconnect(node.ep, DAT_CLOSE_ABRUPT_FLAG));
    }};
    EXPECT_EQ(show(writer.pid(), "--watch --interval 0.5 >rates").status, 0);
    EXPECT_TRUE(matches(contents(folder / "rates"), "^  all +0 +[1-9][0-9]* +0 +0 ")) << contents(folder / "rates");
}

TEST_F(Show, RequestToAStoppedPeerIsNamedWithThatPeersProcess) {
    Remote remote{accept_one};
    Node node;
    remote.connect(node);
    remote.child.stop();
    must(send(node.ep, node.buffer(8).local()));
    std::string text;
    EXPECT_TRUE(eventually([&] {
        return matches(text = show(getpid()).output, "its oldest send has had no answer .* stopped");
    })) << text;
    EXPECT_TRUE(contains(text, "run datctl show " + std::to_string(remote.child.pid()))) << text;
    expect_silence(remote.child.pid(), "it is stopped");
}

TEST_F(Show, WedgedProcessGivesAMessage) {
    // Its standard error is a full pipe, so a call that has something to say never returns, and keeps the adapter's
    // lock.
    Pipe wedged;
    const Remote remote{[&](Node& node, Buffer& /*memory*/) {
        std::array<int, 2> ends{};
        require(pipe2(ends.data(), O_NONBLOCK) == 0, "there is a pipe");
        while (::write(ends[1], "x", 1) == 1) {}
        require(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0, "it is standard error");
        wedged.put(true);
        dat_pz_free(node.pz);
    }};
    ASSERT_TRUE(wedged.take<bool>());
    Outcome outcome{};
    EXPECT_TRUE(eventually([&] { return (outcome = show(remote.child.pid(), "2>&1")).status != 0; }));
    EXPECT_TRUE(contains(outcome.output, "it has not answered in 3 s: a DAT call does not return")) << outcome.output;
}

TEST_F(Show, ProcessWithoutDescriptorsSaysSo) {
    Pipe starved;
    const Remote full{[&](Node& /*node*/, Buffer& /*memory*/) {
        const NoFreeDescriptors none;
        starved.put(true);
        pause();
    }};
    ASSERT_TRUE(starved.take<bool>());
    EXPECT_TRUE(contains(show(full.child.pid(), "2>&1").output, "it has run out of descriptors"));
}

TEST_F(Show, ProcessWithTheSettingOrWithoutAnAdapterSaysSo) {
    const Setting off{"DAPL_INSPECT", "0"};
    const Remote hidden{idle};
    expect_silence(hidden.child.pid(), "DAPL_INSPECT=0");
    EXPECT_ANY_THROW(dial(hidden.child.pid()));
    EXPECT_TRUE(contains(show(getpid(), "2>&1").output, "it has no adapter of dapl-ng open"));
    EXPECT_TRUE(listed(getpid()).is_null());
    EXPECT_TRUE(contains(show(INT32_MAX, "2>&1").output, "there is no such process"));
}

TEST_F(Show, ProcessInAnotherNetworkNamespaceIsShownToRootAndNamedAsSuchToOthers) {
    if (Child{[] { require(unshare(CLONE_NEWNET) == 0 && setuid(65534) == 0, "it is root"); }}.wait() != 0)
        GTEST_SKIP() << "this run cannot make a namespace and change its user";
    const Pipe is_open;
    const Child elsewhere{[&] {
        require(unshare(CLONE_NEWNET) == 0, "there is another namespace");
        const Node node;
        is_open.put(true);
        pause();
    }};
    ASSERT_TRUE(is_open.take<bool>());
    EXPECT_EQ(listed(elsewhere.pid())["verdict"], "fine");
    const Outcome outcome = as_nobody("show " + std::to_string(elsewhere.pid()));
    EXPECT_TRUE(contains(outcome.output, "it is in another network namespace")) << outcome.output;
}

TEST_F(Show, RankAndJobAreTheLaunchersAndAreInEachLogLineWithItsTime) {
    const std::string launcher = "SLURM_JOB_ID=4711 SLURM_PROCID=0 SLURM_NTASKS=1 PMI_RANK=3 PMI_SIZE=4 ";
    const Child server{[&] {
        const std::string command = launcher + "DAPL_SHARED_OPENS=no exec $DATCTL ping ofa-v2-shm --serve >" +
                                    (folder / "log").string() + " 2>&1";
        execlp("sh", "sh", "-c", command.c_str(), nullptr);
    }};
    ASSERT_TRUE(eventually([&] { return contains(contents(folder / "log"), "Serving"); }));
    EXPECT_TRUE(
        matches(contents(folder / "log"), "^dapl\\[[^ ]+:[0-9]+\\]: 2[0-9-]{9}T[0-9:.]{12}Z rank 3 job 4711: ignoring"))
        << contents(folder / "log");
    EXPECT_TRUE(listed(server.pid())["rank"] == "3" && listed(server.pid())["job"] == "4711");
    EXPECT_TRUE(contains(show(server.pid()).output, ", rank 3, job 4711: "));
}

TEST_F(Show, PsFailsOnlyOnceEveryRankOfAJobWaits) {
    const auto wait_for_ever = [](const Node& node) {
        DAT_EVENT event{};
        DAT_COUNT remaining = 0;
        dat_evd_wait(node.receives, DAT_TIMEOUT_INFINITE, 1, &event, &remaining);
    };
    if (!run("ps --json").json()["processes"].empty())
        GTEST_SKIP() << "another process on this machine has an adapter open";
    const Remote waiting{[&](Node& node, Buffer& /*memory*/) {
        accept_next(node);
        wait_for_ever(node);
    }};
    const Pipe ends_its_work;
    const Child working{[&] {
        Node node;
        waiting.connect(node);
        require(ends_its_work.take<bool>(), "it is told");
        wait_for_ever(node);
    }};
    ASSERT_TRUE(eventually([&] { return listed(waiting.child.pid())["verdict"] == "waiting"; }));
    EXPECT_EQ(run("ps").status, 0);
    ends_its_work.put(true);
    ASSERT_TRUE(eventually([&] { return listed(working.pid())["verdict"] == "waiting"; }));
    const Outcome outcome = run("ps");
    EXPECT_TRUE(outcome.status == 1 && matches(outcome.output, "waiting since 2.*Z \\([0-9]+ s\\)$")) << outcome.output;
}

TEST_F(Show, TcpPeerIsShownWithItsHostAndProcess) {
    const Setting tcp{"DAPL_TEST_ADAPTER", "ofa-v2-tcp"};
    const Remote remote{accept_one};
    Node client;
    remote.connect(client);
    const std::string text = show(getpid()).output;
    EXPECT_TRUE(contains(text, "(process " + std::to_string(remote.child.pid()) + " on " + host_name() + ')')) << text;
}

TEST_F(Show, AnotherUserIsRefusedAndRootIsNot) {
    constexpr uid_t owner = 65533;
    constexpr uid_t other = 65534;
    if (Child{[] { require(setuid(other) == 0, "it is root"); }}.wait() != 0)
        GTEST_SKIP() << "this run cannot change its user";
    const Remote remote{[](Node& /*node*/, Buffer& /*memory*/) { require(setuid(owner) == 0, "it has an owner"); }};
    const pid_t process = remote.child.pid();
    ASSERT_TRUE(eventually([&] { return listed(process)["user"] == std::to_string(owner); }));
    EXPECT_EQ(show(process).status, 0);
    for (const uid_t user : {owner, other}) {
        Child reader{[&] {
            require(setuid(user) == 0, "it has changed its user");
            const std::string bytes = read_all(dial(process));
            require(user == owner ? contains(bytes, "ofa-v2-shm") : bytes == std::string("refused\0end\0", 12),
                    "it got " + bytes);
        }};
        EXPECT_EQ(reader.wait(), 0) << user;
    }
    const Outcome outcome = as_nobody("show " + std::to_string(process));
    EXPECT_TRUE(outcome.status == 1 && contains(outcome.output, "only that user or root may look")) << outcome.output;
}

TEST_F(Show, NamesWithQuotesOrEscapeCodesStayText) {
    const std::string name =
        "a\"b\xC2\x9B"
        "2J\x7F";
    const TemporaryConf conf{
        conf_line("\"a\\\"b\xC2\x9B"
                  "2J\x7F\"",
                  "libdaplshm.so.2")};
    const std::string title = "job\033[2J\"\n";
    const std::string log = folder / "log";
    Child job{[&] {
        require(std::freopen(log.c_str(), "w", stdout) != nullptr, "it has a log");
        execl(std::getenv("DATCTL"), title.c_str(), "ping", name.c_str(), "--serve", "--qualifier=0", nullptr);
    }};
    ASSERT_TRUE(eventually([&] { return contains(contents(log), "Serving"); }));
    const nlohmann::json report = show(job.pid(), "--json").json();
    EXPECT_EQ(report["adapters"][0]["name"], name);
    EXPECT_TRUE(report["command"].get<std::string>().starts_with(title));
    for (const std::string& text :
         {show(job.pid()).output, show(job.pid(), "--watch --interval 0.1 --count 1").output, run("ps").output}) {
        EXPECT_TRUE(contains(text, "job?[2J\"? ping") && contains(text, "a\"b?2J?")) << text;
        EXPECT_EQ(text.find_first_of("\033\x9B\x7F"), std::string::npos) << text;
    }
}

/// Its report is far longer than a socket's buffer.
struct ManyEps : Show {
    static void make_eps(Node& node, Buffer& /*memory*/) {
        for (int count = 1; count < 10'000; ++count) std::ignore = node.make_ep();
        for (;;) {
            DAT_CR_HANDLE request = node.next_request();
            must(dat_cr_accept(request, node.make_ep(), 0, nullptr));
            expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        }
    }
    Remote remote{make_eps};
    Node client;
};

TEST_F(ManyEps, AreSummedUpOnOneScreenOrListedWhole) {
    remote.connect(client);
    const std::string text = show(remote.child.pid()).output;
    EXPECT_TRUE(contains(text, "10001 EPs: ") && contains(text, "10000 UNCONNECTED")) << text;
    EXPECT_LE(std::ranges::count(text, '\n'), 24) << text;
    EXPECT_GT(std::ranges::count(show(remote.child.pid(), "--all").output, '\n'), 10'001);
}

TEST_F(ManyEps, ReadersThatStallOrSendGarbageHoldUpNeitherTheJobNorTheNextReader) {
    remote.connect(client);
    const size_t descriptors = entries_in("/proc/" + std::to_string(remote.child.pid()) + "/fd");
    std::vector<int> readers;
    for (unsigned count = 0; count < 8; ++count) {
        const std::vector<uint8_t> garbage = pattern(100'000, count);
        ::send(readers.emplace_back(dial(remote.child.pid())), garbage.data(), count % 2 * garbage.size(),
               MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    close(dial(remote.child.pid()));
    must(write(client.ep, client.buffer(8).local(), remote.card.memory));
    expect_success(client.requests);
    EXPECT_TRUE(eventually([&] { return show(remote.child.pid(), ">/dev/null 2>&1").status == 0; }));
    EXPECT_TRUE(
        eventually([&] { return entries_in("/proc/" + std::to_string(remote.child.pid()) + "/fd") == descriptors; }));
    for (const int each : readers) close(each);
    start_connect(client.make_ep(), remote.card);
    expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

}  // namespace
}  // namespace test
