// The library is a guest in the process. Nothing of ours may end it, or outlive our objects in it.
#include <fcntl.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "test/support/fixtures.h"

namespace test {
namespace {

void limit(int resource, rlim_t value) {
    rlimit both{};
    getrlimit(resource, &both);
    both.rlim_cur = value;
    require(setrlimit(resource, &both) == 0, "the limit applies");
}

void pass_a_message() {
    Node client;
    Node server;
    expect_working_connection(client, server);
    require(!testing::Test::HasFailure(), "the message passes");
}

TEST_F(TwoNodes, ForkedHelperKeepsNoFreedServicePointAlive) {
    server.listen();
    const Child helper{[] { pause(); }};
    const DAT_CONN_QUAL qualifier = server.free_qualifier();
    must(dat_psp_create(server.ia, qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG, &server.psp));
    const Child second_helper{[] { pause(); }};
    server.free_qualifier();
    client.start_connect(client.ep, server);
    expect_event(client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST(Guest, FirstErrorOfAThreadNeedsNoMemory) {
    Child child{[] {
        const Node node;
        std::thread{[&] {
            limit(RLIMIT_AS, 0);
            for (size_t size = 4096; size >= 8; size -= 8) {
                for (void* volatile block = &size; block != nullptr;) block = std::malloc(size);
            }
            DAT_EP_HANDLE ep = nullptr;
            const DAT_RETURN result =
                dat_ep_create(node.ia, node.pz, node.receives, node.requests, node.connections, nullptr, &ep);
            _exit(DAT_GET_TYPE(result) == DAT_INSUFFICIENT_RESOURCES ? 0 : 1);
        }}.join();
    }};
    EXPECT_EQ(child.wait(), 0);
}

TEST(Guest, ThreadsDoNotTakeTheStackSizeOfTheProgram) {
    Child child{[] {
        // glibc sets this from `ulimit -s` when a program starts.
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, size_t{4'000'000} * 1024);
        pthread_setattr_default_np(&attributes);
        limit(RLIMIT_AS, rlim_t{4'000'000} * 1024);
        pass_a_message();
        const Node node;
        DAT_CNO_HANDLE cno = nullptr;
        must(dat_cno_create(node.ia, {nullptr, [](DAT_PVOID, DAT_EVD_HANDLE) {}}, &cno));
    }};
    EXPECT_EQ(child.wait(), 0);
}

TEST(Guest, ClosedStandardStreamsStayClosed) {
    Child child{[] {
        for (const int number : {0, 1, 2}) close(number);
        Node client;
        Node server;
        expect_working_connection(client, server);
        // For as long as libfabric may open descriptors, they are held by one that can be neither read nor written.
        const std::string carrier = client.named("DAT_OFI_PROVIDER");
        if (!carrier.empty() && carrier != "tcp") {
            for (const int number : {0, 1, 2}) require((fcntl(number, F_GETFL) & O_PATH) != 0, "it is no socket");
            client.close();
            server.close();
        }
        for (const int number : {0, 1, 2}) require(fcntl(number, F_GETFD) < 0, "it is closed");
        require(!testing::Test::HasFailure(), "the message passes");
    }};
    EXPECT_EQ(child.wait(), 0);
}

TEST(Guest, HandlesAreNeverGivenHugePages) {
    if (access("/sys/kernel/mm/transparent_hugepage", F_OK) != 0) GTEST_SKIP() << "this kernel has no such pages";
    const Node node;
    const auto handle = reinterpret_cast<uintptr_t>(node.ep);
    std::ifstream mappings{"/proc/self/smaps"};
    std::string line;
    for (uintptr_t end = 0; std::getline(mappings, line);) {
        if (line.find('-') < line.find(' ')) end = std::stoul(line.substr(line.find('-') + 1), nullptr, 16);
        if (end > handle && line.starts_with("VmFlags:")) break;
    }
    EXPECT_TRUE(line.find(" nh") != std::string::npos) << line;
}

TEST(Guest, MessageThatCannotBeWrittenRaisesNoSignal) {
    Child child{[] {
        const auto log_an_error = [](const char* name) {
            DAT_EVD_HANDLE async_events = nullptr;
            DAT_IA_HANDLE ia = nullptr;
            require(dat_ia_open(name, 8, &async_events, &ia) != DAT_SUCCESS, "the open fails");
        };
        std::array<int, 2> ends{};
        require(pipe(ends.data()) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0, "nobody reads");
        log_an_error("for a broken pipe");
        dup2(fileno(std::tmpfile()), STDERR_FILENO);
        limit(RLIMIT_FSIZE, 0);
        log_an_error("for a full file");
    }};
    EXPECT_EQ(child.wait(), 0);
}

}  // namespace
}  // namespace test
