// On shm, peers copy to and from our memory by themselves. None may touch it once its LMR, or its program, has gone.
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <thread>
#include <unordered_set>

#include "providers/shm/shared_keys.h"
#include "test/shm/peers.h"
#include "test/support/remote.h"

namespace test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

TEST(ShmPeer, StoppedInTheMiddleOfWritesNeverTouchesAFreedRegion) {
    for (int round = 0; round < 10; ++round) {
        Pipe cards;
        Child writer{[&] { write_without_pause(cards.take<Card>()); }};
        Node target;
        Buffer& memory = target.buffer(round % 2 == 0 ? 64 : 1 << 20);
        cards.put(card_of(target, memory.remote()));
        accept_next(target);
        std::this_thread::sleep_for(std::chrono::milliseconds{5 + round});
        writer.signal(SIGSTOP);

        const auto start = Clock::now();
        must(dat_lmr_free(memory.lmr));
        EXPECT_LT(Clock::now() - start, 1s);
        std::fill(memory.bytes.begin(), memory.bytes.end(), 0);
        writer.signal(SIGCONT);
        EXPECT_EQ(writer.wait(), 0);
        EXPECT_TRUE(memory.is_untouched());
    }
}

/// The parameter says whether the target has run out of descriptors, and so cannot read /proc.
struct ShmPeerHeldUpInsideItsCopy : testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(WithDescriptorsOrNone, ShmPeerHeldUpInsideItsCopy, testing::Bool());

TEST_P(ShmPeerHeldUpInsideItsCopy, NeverTouchesAFreedRegion) {
    constexpr size_t size = 1 << 20;
    const auto open_faults = [] { return static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC)); };
    if (close(open_faults()) != 0) GTEST_SKIP() << "this run may not use userfaultfd";
    Pipe cards;
    Pipe held;
    Child writer{[&] {
        const auto card = cards.take<Card>();
        Node node;
        start_connect(node.ep, card);
        expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        Buffer& source = node.buffer(pattern(size));
        // The kernel's copy stops at this page until the descriptor is closed.
        const uintptr_t page = getpagesize();
        const uintptr_t middle = reinterpret_cast<uintptr_t>(&source.bytes[size / 2]) / page * page;
        const int faults = open_faults();
        uffdio_api api{.api = UFFD_API, .features = 0, .ioctls = 0};
        uffdio_register range{.range = {middle, page}, .mode = UFFDIO_REGISTER_MODE_MISSING, .ioctls = 0};
        require(ioctl(faults, UFFDIO_API, &api) == 0 && ioctl(faults, UFFDIO_REGISTER, &range) == 0 &&
                    madvise(reinterpret_cast<void*>(middle), page, MADV_DONTNEED) == 0,
                "the page is missing");
        const std::jthread holder{[&] {
            uffd_msg fault{};
            held.put(::read(faults, &fault, sizeof fault) > 0);
            std::this_thread::sleep_for(700ms);
            close(faults);
        }};
        must(write(node.ep, source.local(), card.memory));
    }};
    Node target;
    Buffer& memory = target.buffer(size);
    cards.put(card_of(target, memory.remote()));
    accept_next(target);
    ASSERT_TRUE(held.take<bool>());
    {
        std::optional<NoFreeDescriptors> starved;
        if (GetParam()) starved.emplace();
        must(dat_lmr_free(memory.lmr));
    }
    std::fill(memory.bytes.begin(), memory.bytes.end(), 0);
    EXPECT_EQ(writer.wait(), 0);
    EXPECT_TRUE(memory.is_untouched());
}

/// The parameter says whether it then stops, beside a target that has run out of descriptors. Otherwise it spins.
struct ShmPeerThatOnlyClaimsToBeCopying : testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(SpinningOrStopped, ShmPeerThatOnlyClaimsToBeCopying, testing::Bool());

TEST_P(ShmPeerThatOnlyClaimsToBeCopying, HoldsUpNoFree) {
    Pipe claimed;
    Remote remote{[&](Node& node, Buffer&) {
        accept_next(node);
        for (const std::span<uint8_t> table : mappings_of("dapl-keys")) {
            for (auto& count : reinterpret_cast<dapl::shm::SharedKeys::Start*>(table.data())->copies) ++count;
        }
        auto& access = reinterpret_cast<dapl::shm::Rings*>(mappings_of("dapl-rings").at(0).data())->sides[1].access;
        access.ranges[0].iov_len = 100;
        access.thread = gettid();
        access.sequence = 1;
        claimed.put(true);
        while (access.sequence != 0) {}
    }};
    Node client;
    const Buffer& memory = client.buffer(100);
    remote.connect(client);
    ASSERT_TRUE(claimed.take<bool>());
    const auto& access = reinterpret_cast<dapl::shm::Rings*>(mappings_of("dapl-rings").at(0).data())->sides[1].access;
    if (GetParam()) remote.child.stop();
    std::optional<NoFreeDescriptors> starved;
    if (GetParam()) starved.emplace();
    EXPECT_DAT(dat_lmr_free(memory.lmr), DAT_SUCCESS);
    EXPECT_EQ(access.ranges[0].iov_len, 0U) << "the copy has not been called off";
}

TEST(ShmPeer, NeverReadsAMessageWhoseRegionHasBeenFreed) {
    Pipe verdicts;
    Remote remote{[&](Node& node, Buffer& memory) {
        must(receive(node.ep, memory.local()));
        accept_next(node);
        verdicts.put(true);
        verdicts.put(next_completion(node.receives).status == DAT_DTO_ERR_FLUSHED &&
                     std::ranges::count(memory.bytes, 'S') == 0);
    }};
    Node client;
    remote.connect(client);
    ASSERT_TRUE(verdicts.take<bool>());
    remote.child.stop();
    Buffer& message = client.buffer(1 << 20);
    must(send(client.ep, message.local()));
    must(dat_lmr_free(message.lmr));
    std::ranges::fill(message.bytes, 'S');
    remote.child.signal(SIGCONT);
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_LOCAL_PROTECTION);
    EXPECT_TRUE(verdicts.take<bool>());
}

uint8_t* map_fixed_page() {
    void* const address = reinterpret_cast<void*>(0x2000'0000'0000);
    require(mmap(address, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
                address,
            "the address is free");
    return static_cast<uint8_t*>(address);
}

/// The program that the next test execs. It stops for a while, and then says whether its page has been written to.
[[gnu::constructor]] void be_the_new_program() {
    if (std::getenv("IS_THE_NEW_PROGRAM") == nullptr) return;
    const volatile uint8_t* page = map_fixed_page();
    raise(SIGSTOP);
    _exit(page[0] != 0 ? 1 : 0);
}

TEST(ShmPeer, NeverWritesIntoTheProgramThatItsTargetHasExeced) {
    Pipe cards;
    Pipe release;
    Child target{[&] {
        Node node;
        DAT_LMR_HANDLE lmr = nullptr;
        uint8_t* page = map_fixed_page();
        DAT_RMR_TRIPLET memory{reinterpret_cast<uintptr_t>(page), 4096, 0};
        must(dat_lmr_create(node.ia, DAT_MEM_TYPE_VIRTUAL, {page}, 4096, node.pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
                            &lmr, nullptr, &memory.rmr_context, nullptr, nullptr));
        cards.put(card_of(node, memory));
        accept_next(node);
        if (fork_without_handlers() == 0) _exit(release.take<int>());
        setenv("IS_THE_NEW_PROGRAM", "1", 1);
        execl("/proc/self/exe", "new program", nullptr);
    }};
    Node client;
    const auto card = cards.take<Card>();
    start_connect(client.ep, card);
    expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    waitpid(target.pid(), nullptr, WUNTRACED);
    must(write(client.ep, client.buffer(pattern(4096)).local(), card.memory));
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_FLUSHED);
    expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
    target.signal(SIGCONT);
    EXPECT_EQ(target.wait(), 0);
    release.put(0);
}

/// The parameter is the namespace that the target has to itself. In a mount namespace, it covers /proc.
struct ShmPeerThatCannotWatchUs : testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(WithoutProcOrOurPid, ShmPeerThatCannotWatchUs, testing::Values(CLONE_NEWNS, CLONE_NEWPID));

TEST_P(ShmPeerThatCannotWatchUs, GetsItsDataThroughTheRing) {
    Pipe processes;
    Pipe cards;
    const Child parent{[&] {
        const bool is_apart = unshare(GetParam()) == 0 &&
                              (GetParam() != CLONE_NEWNS || (mount("", "/", "", MS_REC | MS_PRIVATE, "") == 0 &&
                                                             mount("none", "/proc", "tmpfs", 0, "") == 0));
        if (!is_apart) return processes.put(pid_t{});
        Child target{[&] {
            Node node;
            cards.put(card_of(node, node.buffer(1 << 20).remote()));
            accept_next(node);
            for (;;) pause();
        }};
        processes.put(target.pid());
        int status = 0;
        processes.put(waitpid(target.pid(), &status, WUNTRACED));
        target.wait();
    }};
    const auto target = processes.take<pid_t>();
    if (target == 0) GTEST_SKIP() << "this run cannot make such a namespace";
    Node client;
    const auto card = cards.take<Card>();
    start_connect(client.ep, card);
    expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    kill(target, SIGSTOP);
    ASSERT_EQ(processes.take<pid_t>(), target);

    // A single copy would not need the target.
    Buffer& copy = client.buffer(1 << 20);
    must(write(client.ep, client.buffer(pattern(1 << 20)).local(), card.memory));
    EXPECT_TRUE(stays_empty(client.requests));
    kill(target, SIGCONT);
    must(read(client.ep, copy.local(), card.memory));
    for (int count = 0; count < 2; ++count) expect_success(client.requests);
    EXPECT_TRUE(copy.bytes == pattern(1 << 20));
}

TEST(ShmKeys, FreedOneDoesNotComeBack) {
    const Node node;
    std::array<uint8_t, 8> bytes{};
    std::unordered_set<DAT_RMR_CONTEXT> keys;
    std::unordered_set<uint32_t> entries;
    for (int count = 0; count < 100'000; ++count) {
        DAT_LMR_HANDLE lmr = nullptr;
        DAT_RMR_CONTEXT key = 0;
        must(dat_lmr_create(node.ia, DAT_MEM_TYPE_VIRTUAL, {bytes.data()}, bytes.size(), node.pz, DAT_MEM_PRIV_ALL_FLAG,
                            DAT_VA_TYPE_VA, &lmr, nullptr, &key, nullptr, nullptr));
        must(dat_lmr_free(lmr));
        ASSERT_TRUE(keys.insert(key).second) << count;
        entries.insert(key % dapl::shm::SharedKeys::index_range);
    }
    // Entries take turns, and the rest of a key counts those.
    EXPECT_GT(entries.size() * (UINT32_MAX / dapl::shm::SharedKeys::index_range), 33'000'000U);
}

TEST(ShmKeys, FreeLooksAtNoIdleConnection) {
    Child child{[] {
        Node client;
        Node server;
        for (int count = 0; count < 4; ++count) connect(client, client.make_ep(), server, server.make_ep());
        for (const std::span<uint8_t> rings : mappings_of("dapl-rings"))
            mprotect(rings.data(), rings.size(), PROT_NONE);
        must(dat_lmr_free(server.buffer(8).lmr));
        _exit(0);
    }};
    EXPECT_EQ(child.wait(), 0);
}

}  // namespace
}  // namespace test
