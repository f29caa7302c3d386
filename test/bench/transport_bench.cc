// Times one kind of work between two pinned processes, through the public API, and prints the
// microseconds that one message takes. DAPL_TEST_ADAPTER names the adapter.
//
//   transport-bench WORK [BYTES]
#include <atomic>
#include <iostream>
#include <map>
#include <thread>

#include "test/bench/pair.h"
#include "test/support/remote.h"

namespace test {
namespace {

constexpr int depth = 256;
constexpr uint64_t signal_interval = 64;

/// One side of a connection. As in the peers' benchmarks, it sends from one buffer and receives into
/// another, with one queue for all completions.
class Talker {
public:
    explicit Talker(size_t size) : outbox_{node_.buffer(size)}, inbox_{node_.buffer(size)} {
        node_.receives = node_.requests = node_.make_evd(DAT_EVD_DTO_FLAG, 4 * depth);
        DAT_EP_ATTR attributes = node_.defaults();
        attributes.max_recv_dtos = attributes.max_request_dtos = depth;
        attributes.max_recv_iov = attributes.max_request_iov = attributes.max_rdma_read_iov =
            attributes.max_rdma_write_iov = 1;
        node_.ep = node_.make_ep(&attributes);
        for (int count = 0; count < depth; ++count) post_receive();
    }

    /// The idle connections come first, and share the EVD.
    void join(const Side& side, int idle_connections = 0) {
        const Card card = side.swap(card_of(node_, inbox_.remote()));
        target_ = card.memory;
        for (int left = idle_connections; left >= 0; --left) {
            DAT_EP_HANDLE ep = left > 0 ? node_.make_ep() : node_.ep;
            side.is_first ? start_connect(ep, card) : must(dat_cr_accept(node_.next_request(), ep, 0, nullptr));
            expect_event(node_.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        }
    }

    void post_receive() { check(dat_ep_post_recv(node_.ep, 1, &incoming_, cookie(1), plain)); }
    void send() { check(dat_ep_post_send(node_.ep, 1, &outgoing_, {}, next_flags())); }
    void write() { check(dat_ep_post_rdma_write(node_.ep, 1, &outgoing_, {}, &target_, next_flags())); }
    void read() { check(dat_ep_post_rdma_read(node_.ep, 1, &outgoing_, {}, &target_, next_flags())); }

    /// Returns whether a receive had completed.
    bool poll() { return dat_evd_dequeue(node_.receives, &event_) == DAT_SUCCESS && note_event(); }
    void await_receive(bool sleeps = false) {
        while (received_ == 0) {
            if (sleeps) event_ = next_event(node_.receives);
            sleeps ? note_event() : poll();
        }
        --received_;
    }
    /// Polls until at most this many signalled requests are outstanding.
    void settle(uint64_t most) {
        while (posted_ / signal_interval - completed_ > most) poll();
    }

    uint64_t& last_word_out() { return *reinterpret_cast<uint64_t*>(&outbox_.bytes.back() - 7); }
    std::atomic_ref<uint64_t> last_word_in() {
        return std::atomic_ref{*reinterpret_cast<uint64_t*>(&inbox_.bytes.back() - 7)};
    }

private:
    static void check(DAT_RETURN result) {
        if (result != DAT_SUCCESS) must(result);
    }
    DAT_COMPLETION_FLAGS next_flags() {
        return ++posted_ % signal_interval == 0 ? plain : DAT_COMPLETION_SUPPRESS_FLAG;
    }
    bool note_event() {
        const auto& completion = event_.event_data.dto_completion_event_data;
        if (completion.status != DAT_DTO_SUCCESS) require(false, "every transfer succeeds");
        ++(completion.user_cookie.as_64 == 1 ? received_ : completed_);
        return completion.user_cookie.as_64 == 1;
    }

    Node node_;
    Buffer& outbox_;
    Buffer& inbox_;
    DAT_LMR_TRIPLET outgoing_ = outbox_.local();
    DAT_LMR_TRIPLET incoming_ = inbox_.local();
    DAT_RMR_TRIPLET target_{};
    DAT_EVENT event_{};
    uint64_t posted_{};
    uint64_t completed_{};
    uint64_t received_{};
};

/// `round(talker, side, count)` is timed.
template <class Rounds>
double talk(size_t size, int idle_connections, Rounds rounds) {
    return on_two_processors([&](const Side& side) {
        Talker talker{size};
        talker.join(side, idle_connections);
        return side.time([&](uint64_t count) { rounds(talker, side, count); });
    });
}

/// The side that begins replaces each receive while its next message travels.
void exchange(Talker& talker, const Side& side, uint64_t count, bool sleeps) {
    for (uint64_t round = 0; round < count; ++round) {
        if (!side.is_first) talker.await_receive(sleeps);
        talker.send();
        if (!side.is_first || round > 0) talker.post_receive();
        if (side.is_first) talker.await_receive(sleeps);
    }
    if (side.is_first) talker.post_receive();
}

double latency(size_t size, int idle_connections) {
    return talk(size, idle_connections,
                [](Talker& talker, const Side& side, uint64_t count) { exchange(talker, side, count, false); }) /
           2;
}

double stream(size_t size, void (Talker::*post)()) {
    return talk(size, 0, [&](Talker& talker, const Side& side, uint64_t count) {
        for (; side.is_first && count > 0; --count) {
            (talker.*post)();
            talker.settle(2);
        }
        talker.settle(0);
        for (; post == &Talker::send && count > 0; --count) {
            talker.await_receive();
            talker.post_receive();
        }
    });
}

double write_ping_pong(size_t size, bool polls) {
    return talk(size, 0,
                [&](Talker& talker, const Side& side, uint64_t count) {
                    for (; count > 0; --count) {
                        const uint64_t value = talker.last_word_out() + 1;
                        const auto answer = [&] {
                            talker.last_word_out() = value;
                            talker.write();
                            talker.settle(2);
                        };
                        if (side.is_first) answer();
                        while (talker.last_word_in() != value) {
                            if (polls) talker.poll();
                        }
                        if (!side.is_first) answer();
                    }
                }) /
           2;
}

/// Pairs that sleep in dat_evd_wait, all on the same two processors. The time is for one message of any.
double crowded(size_t size, int pairs) {
    const auto one_pair = [&] {
        return talk(size, 0,
                    [](Talker& talker, const Side& side, uint64_t count) { exchange(talker, side, count, true); }) /
               2;
    };
    const Pipe results;
    std::list<Child> children;
    for (int pair = 0; pair < pairs; ++pair) children.emplace_back([&] { results.put(one_pair()); });
    double rate = 0;
    for (int pair = 0; pair < pairs; ++pair) rate += 1 / results.take<double>();
    return 1 / rate;
}

const std::map<std::string, double (*)(size_t)>& works() {
    static const std::map<std::string, double (*)(size_t)> all{
        {"send-latency", [](size_t size) { return latency(size, 0); }},
        {"send-latency-among-idle", [](size_t size) { return latency(size, 1000); }},
        {"send-stream", [](size_t size) { return stream(size, &Talker::send); }},
        {"write-stream", [](size_t size) { return stream(size, &Talker::write); }},
        {"read-stream", [](size_t size) { return stream(size, &Talker::read); }},
        {"write-to-poller", [](size_t size) { return write_ping_pong(size, true); }},
        {"write-to-spinner", [](size_t size) { return write_ping_pong(size, false); }},
        {"two-ranks-waiting", [](size_t size) { return crowded(size, 1); }},
        {"eight-ranks-waiting", [](size_t size) { return crowded(size, 4); }},
        {"main-thread", [](size_t size) { return loop_in_one_thread(size, false); }},
        {"worker-thread", [](size_t size) { return loop_in_one_thread(size, true); }},
        {"two-threads-one-ia", [](size_t size) { return loop_in_two_threads(size, true); }},
        {"two-threads-two-ias", [](size_t size) { return loop_in_two_threads(size, false); }},
        {"bare-cache-line", [](size_t) { return pass_cache_line(); }},
        {"bare-memcpy", copy_memory},
        {"bare-writev", [](size_t size) { return copy_between_processes(size); }},
        {"bare-writev-ping-pong", [](size_t) { return pass_word_by_system_call(); }},
    };
    return all;
}

}  // namespace
}  // namespace test

int main(int count, char** arguments) try {
    if (count < 2 || !test::works().contains(arguments[1])) {
        std::cerr << "usage: transport-bench WORK [BYTES], where WORK is one of:\n";
        for (const auto& [name, work] : test::works()) std::cerr << "  " << name << '\n';
        return 2;
    }
    std::cout << test::works().at(arguments[1])(count > 2 ? std::stoul(arguments[2]) : 8) * 1e6 << '\n';
    return 0;
} catch (const std::exception& failure) {
    std::cerr << "transport-bench: " << failure.what() << '\n';
    return 1;
}
