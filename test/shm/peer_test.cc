// What shm does about peers that die, stop, misbehave or belong to someone else.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "providers/shm/hello.h"
#include "providers/shm/shared_keys.h"
#include "test/shm/deny_copies.h"
#include "test/shm/peers.h"
#include "test/support/fixtures.h"
#include "test/support/remote.h"

namespace test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void accept_one(Node& node, Buffer& /*memory*/) { accept_next(node); }

size_t files_in_dev_shm() { return std::distance(std::filesystem::directory_iterator{"/dev/shm"}, {}); }

TEST(ShmPeer, KilledAtAnyMomentBreaksWithinASecondAndFlushes) {
    const size_t files = files_in_dev_shm();
    std::mt19937 random{7};
    for (int round = 0; round < 20; ++round) {
        Remote remote{[](Node& node, Buffer& memory) {
            accept_next(node);
            for (;;) {
                must(receive(node.ep, memory.local()));
                expect_success(node.receives);
            }
        }};
        Node client;
        remote.connect(client);
        Buffer& buffer = client.buffer(1 << 20);
        must(receive(client.ep, buffer.local()));
        Clock::time_point killed;
        std::thread killer{[&, delay = random() % 3000] {
            std::this_thread::sleep_for(std::chrono::microseconds{delay});
            killed = Clock::now();
            remote.child.signal(SIGKILL);
        }};
        do {
            const DAT_LMR_TRIPLET segment = buffer.local(0, 1U << (random() % 21));
            must(round % 2 == 0 ? send(client.ep, segment) : write(client.ep, segment, remote.card.memory));
        } while (next_completion(client.requests).status == DAT_DTO_SUCCESS);
        killer.join();
        expect_event(client.connections, DAT_CONNECTION_EVENT_BROKEN);
        EXPECT_LT(Clock::now() - killed, 1s);
        EXPECT_EQ(next_completion(client.receives).status, DAT_DTO_ERR_FLUSHED);
    }
    EXPECT_EQ(files_in_dev_shm(), files);
}

TEST(ShmPeer, KilledBeforeItAnswersRefuses) {
    Pipe asked;
    Remote remote{[&](Node& node, Buffer&) { asked.put(node.next_request()); }};
    Node client;
    start_connect(client.ep, remote.card);
    static_cast<void>(asked.take<DAT_CR_HANDLE>());
    remote.child.signal(SIGKILL);
    EXPECT_EQ(next_event(client.connections).event_number, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST(ShmPeer, DeathIsSeenThoughItsChildHoldsTheSockets) {
    Pipe forked;
    Pipe release;
    Remote remote{[&](Node& node, Buffer&) {
        accept_next(node);
        if (fork_without_handlers() != 0) return forked.put(true);
        _exit(release.take<int>());
    }};
    Node client;
    remote.connect(client);
    ASSERT_TRUE(forked.take<bool>());
    remote.child.signal(SIGKILL);
    EXPECT_EQ(next_event(client.connections).event_number, DAT_CONNECTION_EVENT_BROKEN);
    release.put(0);
}

TEST(ShmPeer, CopiesThatAreDeniedMidwayGoThroughTheRing) {
    Remote remote{[](Node& node, Buffer& memory) {
        accept_next(node);
        require(deny_copies(), "seccomp works");
        must(receive(node.ep, memory.local()));
        expect_success(node.receives);
        must(send(node.ep, memory.local()));
    }};
    Child client{[&] {
        Node node;
        remote.connect(node);
        require(deny_copies(), "seccomp works");
        Buffer& echo = node.buffer(1 << 20);
        Buffer& copy = node.buffer(1 << 20);
        must(receive(node.ep, echo.local()));
        must(send(node.ep, node.buffer(pattern(1 << 20, 1)).local()));
        expect_success(node.receives);
        must(write(node.ep, node.buffer(pattern(1 << 20, 2)).local(), remote.card.memory));
        must(read(node.ep, copy.local(), remote.card.memory));
        for (int count = 0; count < 3; ++count) expect_success(node.requests);
        require(echo.bytes == pattern(1 << 20, 1) && copy.bytes == pattern(1 << 20, 2), "the data is right");
    }};
    EXPECT_EQ(client.wait(), 0);
}

/// A raw socket to the service point of `owner`. The caller closes it.
int dial(uid_t owner, DAT_CONN_QUAL qualifier) {
    const std::string name =
        std::string{'\0'} + "dapl-shm/" + std::to_string(owner) + "/service/" + std::to_string(qualifier);
    sockaddr_un address{AF_UNIX, {}};
    name.copy(address.sun_path, name.size());
    const int raw = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    require(::connect(raw, reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + name.size()) == 0,
            "it listens");
    return raw;
}

bool is_hung_up(int raw) {
    char byte = 0;
    const bool is_so = recv(raw, &byte, 1, 0) <= 0;
    close(raw);
    return is_so;
}

/// A peer that maps memory of another size can say only that it is wrong, and not that the releases differ.
TEST(ShmPeer, SharesTheLayoutThatItsVersionNames) {
    using namespace dapl::shm;
    EXPECT_EQ(std::tuple(protocol_version & 0xFF, sizeof(Hello), sizeof(Side), sizeof(Rings), SharedKeys::bytes_for(1)),
              std::tuple(4U, size_t{288}, size_t{1536}, size_t{282'624}, size_t{16'512}));
}

TEST(ShmPeer, OfAnotherVersionIsRefusedWithAMessageThatSaysSo) {
    Node server;
    const int raw = dial(geteuid(), server.listen());
    const std::string said = log_of([&] {
        std::array<uint32_t, 100> packet{dapl::shm::protocol_version - 1};
        ::send(raw, packet.data(), sizeof packet, 0);
        EXPECT_GE(recv(raw, packet.data(), sizeof packet, 0), 4);
        EXPECT_EQ(packet[0], dapl::shm::protocol_version);
        EXPECT_TRUE(is_hung_up(raw));
    });
    EXPECT_TRUE(contains(said, "it speaks version 3 of the shm protocol, and we speak version 4")) << said;
    EXPECT_TRUE(stays_empty(server.arrivals));
}

TEST(ShmPeer, OfAnotherUserIsRefused) {
    if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
    constexpr int cannot_change_user = 77;
    Pipe cards;
    Child stranger{[&] {
        Node node;
        const auto card = cards.take<Card>();
        if (seteuid(65534) != 0) _exit(cannot_change_user);
        start_connect(node.ep, card);
        expect_event(node.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        require(is_hung_up(dial(0, card.qualifier)), "the socket is closed on it");
    }};
    Node server;
    cards.put(card_of(server));
    const int status = stranger.wait();
    if (status == cannot_change_user) GTEST_SKIP() << "this namespace has no other user";
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(stays_empty(server.arrivals));
}

TEST(ShmPeer, InARootlessContainerReachesItsUserOutside) {
    constexpr int has_no_namespace = 77;
    Remote remote{accept_one};
    Child contained{[&] {
        const std::string map = "4242 " + std::to_string(geteuid()) + " 1";
        if (unshare(CLONE_NEWUSER) != 0 || !(std::ofstream{"/proc/self/uid_map"} << map << std::flush))
            _exit(has_no_namespace);
        Node node;
        remote.connect(node);
        Buffer& copy = node.buffer(pattern(1 << 20));
        must(read(node.ep, copy.local(), remote.card.memory));
        expect_success(node.requests);
        require(geteuid() == 4242 && copy.is_untouched(), "the data is right");
    }};
    const int status = contained.wait();
    if (status == has_no_namespace) GTEST_SKIP() << "this run cannot make a user namespace";
    EXPECT_EQ(status, 0);
}

TEST(ShmPeer, GarbageOrSilenceOnASocketHoldsUpNobody) {
    Node server;
    Node client;
    const int silent = dial(geteuid(), server.listen());
    for (const size_t size : {1, 2, 288, 5000}) {
        const int raw = dial(geteuid(), server.listen());
        ASSERT_GT(::send(raw, pattern(size).data(), size, 0), 0);
        EXPECT_TRUE(is_hung_up(raw));
    }
    connect(client, client.ep, server, server.ep);
    close(silent);
}

TEST(ShmPeer, GarbageInARingBreaksThatConnectionAndNoOther) {
    for (unsigned seed = 0; seed < 20; ++seed) {
        Remote remote{[seed](Node& node, Buffer& memory) {
            accept_next(node);
            must(receive(node.ep, memory.local()));
            expect_success(node.receives);
            // Small values pass more of the checks than wild ones do.
            std::mt19937 random{seed};
            for (uint8_t& byte : mappings_of("dapl-rings").at(0))
                byte = static_cast<uint8_t>(seed % 2 == 0 ? random() : random() % 8 / 6);
            // Without its flag, a record would only look empty.
            for (auto& header :
                 reinterpret_cast<dapl::shm::Rings*>(mappings_of("dapl-rings").at(0).data())->lanes[1].lines) {
                header.flags |= dapl::shm::Header::filled;
                header.operation = static_cast<dapl::transport::Operation>(random() % 11);
            }
            raise(SIGSTOP);
        }};
        Node client;
        Node bystander;
        DAT_EP_HANDLE other = client.make_ep();
        connect(client, other, bystander, bystander.ep);
        remote.connect(client);
        Buffer& buffer = client.buffer(100);
        for (int count = 0; count < 4; ++count) must(receive(client.ep, buffer.local()));
        must(send(client.ep, buffer.local()));

        DAT_EVENT event{};
        ASSERT_TRUE(eventually([&] {
            static_cast<void>(send(client.ep, buffer.local()));
            static_cast<void>(dat_evd_dequeue(client.requests, &event));
            return dat_evd_dequeue(client.connections, &event) == DAT_SUCCESS;
        }));
        EXPECT_EQ(std::pair(event.event_number, event.event_data.connect_event_data.ep_handle),
                  std::pair(DAT_CONNECTION_EVENT_BROKEN, client.ep));
        must(receive(bystander.ep, bystander.buffer(100).local()));
        must(send(other, buffer.local()));
        expect_success(bystander.receives);
    }
}

/// Both sides poll, so each copies half of a large message, whatever its segments are.
TEST(ShmPeer, LargeMessagesBetweenPollersArriveWholeAndLastByteLast) {
    constexpr size_t max_size = 600'000;
    constexpr int rounds = 120;
    const auto poll_for = [](DAT_EVD_HANDLE evd, const auto& is_done) {
        const auto deadline = Clock::now() + 20s;
        for (DAT_EVENT event{}; !is_done(event); dat_evd_dequeue(evd, &event))
            require(Clock::now() < deadline, "it comes");
    };
    const auto is_completion = [](const DAT_EVENT& event) { return event.event_number == DAT_DTO_COMPLETION_EVENT; };
    const auto size_in = [](int round) { return 20'000 + round * 104'729 % (max_size - 20'000); };
    const auto pieces_of = [](const Buffer& buffer, size_t size, int count) {
        std::vector<DAT_LMR_TRIPLET> pieces;
        for (size_t at = 0, step = size / count + 1; at < size; at += step)
            pieces.push_back(buffer.local(at, std::min(step, size - at)));
        return pieces;
    };
    Pipe verdicts;
    Remote remote{[&](Node& node, Buffer& memory) {
        accept_next(node);
        for (int round = 0; round < rounds; ++round) {
            const size_t size = size_in(round);
            const auto expected = pattern(size, round);
            std::ranges::fill(memory.bytes, 0);
            auto pieces = pieces_of(memory, size, 1 + round % 5);
            if (round % 2 == 0)
                must(dat_ep_post_recv(node.ep, static_cast<int>(pieces.size()), pieces.data(), {}, plain));
            must(send(node.ep, memory.local(max_size, 1), 0, DAT_COMPLETION_SUPPRESS_FLAG));
            poll_for(node.receives, [&](auto&) { return std::atomic_ref{memory.bytes[size - 1]} != 0; });
            verdicts.put(std::ranges::equal(std::span{memory.bytes}.first(size), expected) && memory.bytes[size] == 0);
        }
    }};
    Node client;
    Buffer& source = client.buffer(max_size);
    const DAT_LMR_TRIPLET note = client.buffer(1).local();
    remote.connect(client);
    for (int round = 0; round < rounds; ++round) {
        std::ranges::copy(pattern(size_in(round), round), source.bytes.begin());
        auto pieces = pieces_of(source, size_in(round), 1 + round % 7);
        const auto count = static_cast<int>(pieces.size());
        must(receive(client.ep, note));
        poll_for(client.receives, is_completion);
        must(round % 2 == 0 ? dat_ep_post_send(client.ep, count, pieces.data(), {}, plain)
                            : dat_ep_post_rdma_write(client.ep, count, pieces.data(), {}, &remote.card.memory, plain));
        poll_for(client.requests, is_completion);
        ASSERT_TRUE(verdicts.take<bool>()) << "round " << round;
    }
}

TEST(ShmPeer, WaitingForItUsesNoProcessor) {
    Remote remote{accept_one};
    Node client;
    remote.connect(client);
    expect_idle_wait(client.receives, 500'000);
}

}  // namespace
}  // namespace test
