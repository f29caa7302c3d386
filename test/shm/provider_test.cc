// What shm promises beyond the conformance suite.
#include <ifaddrs.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <iostream>

#include "test/support/fixtures.h"
#include "test/support/live_log.h"
#include "test/support/remote.h"

namespace test {
namespace {

using Shm = Connected;

TEST_F(Shm, EveryAddressOfThisHostReachesItAndNoOther) {
    Card card = card_of(server);
    EXPECT_EQ(card.address.sin6_family, AF_INET);
    std::vector<in_addr_t> addresses{htonl(INADDR_LOOPBACK + 5)};
    ifaddrs* first = nullptr;
    ASSERT_EQ(getifaddrs(&first), 0);
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        if (each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET)
            addresses.push_back(reinterpret_cast<sockaddr_in*>(each->ifa_addr)->sin_addr.s_addr);
    }
    freeifaddrs(first);

    const auto dial = [&](in_addr_t address) {
        const sockaddr_in target{AF_INET, 0, {address}, {}};
        std::memcpy(&card.address, &target, sizeof target);
        start_connect(client.make_ep(), card);
    };
    for (const in_addr_t address : addresses) {
        dial(address);
        expect_event(server.arrivals, DAT_CONNECTION_REQUEST_EVENT);
    }
    dial(htonl(0xCB007101));  // No packet is sent to it: shm only looks at the host's own addresses.
    expect_event(client.connections, DAT_CONNECTION_EVENT_UNREACHABLE);
}

TEST_F(Shm, QualifiersUseAllSixtyFourBits) {
    std::array<DAT_PSP_HANDLE, 64> points{};
    const auto qualifier = [&](size_t bit) { return server.listen() ^ (1ULL << bit) ^ (1ULL << 50) ^ (1ULL << 51); };
    for (size_t bit = 0; bit < points.size(); ++bit)
        must(dat_psp_create(server.ia, qualifier(bit), server.arrivals, DAT_PSP_CONSUMER_FLAG, &points[bit]));
    for (const size_t bit : {0, 16, 32, 63}) {
        Card card = card_of(server);
        card.qualifier = qualifier(bit);
        start_connect(client.make_ep(), card);
        EXPECT_EQ(next_event(server.arrivals).event_data.cr_arrival_event_data.sp_handle.psp_handle, points[bit]);
    }
}

TEST_F(Shm, ErrorsHaveTheirExactStatus) {
    must(receive(server.ep, server.buffer(8).local()));
    must(send(client.ep, client.buffer(9).local()));
    EXPECT_EQ(next_completion(server.receives).status, DAT_DTO_ERR_LOCAL_LENGTH);
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_REMOTE_RESPONDER);
}

TEST_F(Shm, ReceiveIntoMemoryWithoutTheRightTouchesNothing) {
    Buffer& inbox = server.buffer(8, DAT_MEM_PRIV_READ_FLAG);
    must(receive(server.ep, inbox.local()));
    must(send(client.ep, client.buffer(pattern(8)).local()));
    EXPECT_EQ(next_completion(server.receives).status, DAT_DTO_ERR_LOCAL_PROTECTION);
    EXPECT_TRUE(inbox.is_untouched());
}

TEST_F(Shm, SendThatIsTooLongToGoInlineNeedsItsKey) {
    Buffer& message = client.buffer(65);
    must(dat_lmr_free(message.lmr));
    must(send(client.ep, message.local()));
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_LOCAL_PROTECTION);
}

TEST_F(Shm, PollingSenderHearsOfAMessageWhoseReceiverThenStopsPolling) {
    const DAT_LMR_TRIPLET inbox = server.buffer(8).local();
    const DAT_LMR_TRIPLET outbox = client.buffer(8).local();
    DAT_EVENT event;
    const auto comes_within = [&](DAT_EVD_HANDLE evd, int polls) {
        while (polls-- > 0 && dat_evd_dequeue(evd, &event) != DAT_SUCCESS) {}
        return polls >= 0;
    };
    for (int round = 0; round < 50; ++round) {
        must(receive(server.ep, inbox));
        for (DAT_EVD_HANDLE evd : {server.receives, client.requests}) ASSERT_FALSE(comes_within(evd, 20));
        must(send(client.ep, outbox));
        ASSERT_TRUE(eventually([&] { return comes_within(server.receives, 1); }));
        EXPECT_TRUE(eventually([&] { return comes_within(client.requests, 300); }));
    }
}

TEST_F(Shm, WindowEndsWhereItWasBoundInsideALargerRegion) {
    Buffer& region = server.buffer(300);
    const DAT_LMR_TRIPLET range = region.local(100, 100);
    DAT_RMR_HANDLE rmr = nullptr;
    DAT_RMR_TRIPLET window{0, 100, 0};
    must(dat_rmr_create_for_ep(server.pz, &rmr));
    must(dat_rmr_bind(rmr, region.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_ZB, server.ep, {}, plain,
                      &window.rmr_context));
    must(write(client.ep, client.buffer(pattern(100)).local(), window));
    must(write(client.ep, client.buffer(pattern(101, 2)).local(), window));
    expect_success(client.requests);
    EXPECT_EQ(next_completion(client.requests).status, DAT_DTO_ERR_REMOTE_ACCESS);
    EXPECT_TRUE(std::equal(&region.bytes[100], &region.bytes[200], pattern(100).begin()) && region.bytes[200] == 0);
}

TEST_F(Shm, BurstOfDatagramsLargerThanASocketHoldsArrivesInOrder) {
    constexpr int count = 400;
    DAT_EP_ATTR attributes = client.datagram_attributes();
    attributes.max_recv_dtos = attributes.max_request_dtos = count;
    DAT_EP_HANDLE near = client.make_ep(&attributes);
    DAT_EP_HANDLE far = server.make_ep(&attributes);
    DAT_IB_ADDR_HANDLE destination = extension_of(resolve(client, near, server, far).first).remote_ah;
    const DAT_LMR_TRIPLET inbox = server.buffer(4136).local();
    const Buffer& source = client.buffer(4096);
    for (int index = 0; index < count; ++index) must(receive(far, inbox));
    for (int index = 0; index < count; ++index) {
        DAT_LMR_TRIPLET segment = source.local(0, 3000 + index);
        must(dat_ib_post_send_ud(near, 1, &segment, &destination, cookie(0), plain));
    }
    for (unsigned index = 0; index < count; ++index)
        ASSERT_EQ(expect_success(server.receives).transfered_length, 3040 + index);
}

TEST(ShmResources, NeedsNoLockedMemory) {
    Child child{[] {
        const rlimit none{0, 0};
        setrlimit(RLIMIT_MEMLOCK, &none);
        Node node;
        node.buffer(16 << 20);
        require(memory_figure("VmLck") + memory_figure("VmPin") == 0, "nothing is locked");
    }};
    EXPECT_EQ(child.wait(), 0);
}

void limit_files_to(rlim_t bytes) {
    const rlimit limit{bytes, bytes};
    require(setrlimit(RLIMIT_FSIZE, &limit) == 0, "the limit applies");
}

TEST(ShmResources, WorksUnderALimitOnFilesAndNamesItWhereItCannot) {
    const LiveLog log;
    Child child{[] {
        limit_files_to(512 << 10);
        Node client;
        Node server;
        connect(client, client.ep, server, server.ep);
        Buffer& copy = client.buffer(1 << 20);
        must(read(client.ep, copy.local(), server.buffer(pattern(1 << 20)).remote()));
        expect_success(client.requests);
        require(copy.bytes == pattern(1 << 20), "the data is right");

        // The two nodes share the adapter's keys, and each has one.
        for (DAT_COUNT count = 2; count < client.limits.max_lmrs; ++count) client.buffer(1);
        DAT_RMR_HANDLE rmr = nullptr;
        require(DAT_GET_TYPE(dat_rmr_create(client.pz, &rmr)) == DAT_INSUFFICIENT_RESOURCES, "one more is refused");
        limit_files_to(64 << 10);
        const Setting apart{"DAPL_SHARED_OPENS", "0"};  // So the open needs memory of its own.
        DAT_EVD_HANDLE async_events = nullptr;
        DAT_IA_HANDLE ia = nullptr;
        require(DAT_GET_TYPE(dat_ia_open("ofa-v2-shm", 8, &async_events, &ia)) == DAT_INSUFFICIENT_RESOURCES,
                "an open is refused");
    }};
    const pid_t process = child.pid();
    EXPECT_EQ(child.wait(), 0);
    const std::vector<std::string> lines = log.lines(process);
    ASSERT_EQ(lines.size(), 2U) << testing::PrintToString(lines);
    for (const std::string& line : lines) EXPECT_TRUE(contains(line, "raise ulimit -f")) << line;
}

TEST(ShmResources, IdleConnectionCostsUnder64KiBAndNoThread) {
    constexpr long count = 200;
    // Each connection first carries enough to touch every page of both its rings.
    const auto exercise = [](Node& node, DAT_EP_HANDLE ep, Buffer& buffer, bool speaks_first) {
        for (int round = 0; round < 300; ++round) {
            must(receive(ep, buffer.local()));
            if (!speaks_first) expect_success(node.receives);
            must(send(ep, buffer.local()));
            expect_success(node.requests);
            if (speaks_first) expect_success(node.receives);
        }
    };
    Remote remote{[&](Node& node, Buffer& memory) {
                      for (long index = 0; index < count; ++index, node.ep = node.make_ep()) {
                          accept_next(node);
                          exercise(node, node.ep, memory, false);
                      }
                  },
                  1000};
    Node client;
    Buffer& buffer = client.buffer(1000);
    const long before = memory_figure("VmRSS");
    const size_t threads = running_threads();
    for (long index = 0; index < count; ++index) {
        client.ep = client.make_ep();
        remote.connect(client);
        exercise(client, client.ep, buffer, true);
    }
    EXPECT_EQ(running_threads(), threads);
    long each = 0;
    long previous = -1;
    EXPECT_TRUE(eventually([&] {
        usleep(600'000);
        previous = std::exchange(each, (memory_figure("VmRSS") - before) / count);
        return each < 64 && each == previous;
    }));
    std::cout << "an idle connection holds " << each << " KiB\n";
}

/// One of `count` processes, each of which exchanges a message and an RDMA read with every other.
void be_rank(uint8_t rank, uint8_t count, Card* cards, pthread_barrier_t* barrier) {
    constexpr size_t size = 40'000;
    Node node;
    Buffer& own = node.buffer(pattern(size, rank));
    cards[rank] = card_of(node, own.remote());
    std::vector<DAT_EP_HANDLE> eps(count);
    for (auto& ep : eps) ep = node.make_ep();
    pthread_barrier_wait(barrier);

    for (uint8_t peer = 0; peer < rank; ++peer) start_connect(eps[peer], cards[peer], {&rank, 1});
    for (int callers = count - 1 - rank; callers > 0; --callers) {
        DAT_CR_HANDLE cr = node.next_request();
        DAT_CR_PARAM param{};
        must(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
        must(dat_cr_accept(cr, eps.at(*static_cast<uint8_t*>(param.private_data)), 0, nullptr));
    }
    for (int peers = count - 1; peers > 0; --peers) expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);

    std::vector<std::pair<Buffer*, uint8_t>> arrivals;
    for (uint8_t peer = 0; peer < count; ++peer) {
        if (peer == rank) continue;
        const size_t length = peer % 2 == 0 ? size : 100;
        must(receive(eps[peer], arrivals.emplace_back(&node.buffer(rank % 2 == 0 ? size : 100), peer).first->local()));
        must(read(eps[peer], arrivals.emplace_back(&node.buffer(size), peer).first->local(), cards[peer].memory));
        must(send(eps[peer], own.local(0, length)));
    }
    for (int peers = count - 1; peers > 0; --peers) {
        for (DAT_EVD_HANDLE evd : {node.receives, node.requests, node.requests}) expect_success(evd);
    }
    for (const auto& [buffer, peer] : arrivals)
        require(buffer->bytes == pattern(buffer->bytes.size(), peer), "the data is right");
    pthread_barrier_wait(barrier);
}

TEST(ShmResources, SixtyFourProcessesExchangeDataAllToAll) {
    constexpr uint8_t count = 64;
    struct Shared {
        pthread_barrier_t barrier;
        std::array<Card, count> cards;
    };
    auto* shared =
        static_cast<Shared*>(mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &attributes, count);

    std::list<Child> ranks;
    for (uint8_t rank = 0; rank < count; ++rank) {
        ranks.emplace_back([&] {
            alarm(120);  // Another rank may have failed before the barrier.
            be_rank(rank, count, shared->cards.data(), &shared->barrier);
        });
    }
    for (Child& rank : ranks) EXPECT_EQ(rank.wait(), 0);
    munmap(shared, sizeof(Shared));
}

}  // namespace
}  // namespace test
