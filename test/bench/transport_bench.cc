// Times one kind of work between two pinned processes, through the public API, and prints the
// microseconds that one message takes. DAPL_TEST_ADAPTER names the adapter, and BENCH_SECONDS
// is about how long the timed run lasts.
//
//   transport-bench WORK [BYTES [SEGMENTS [CONNECTIONS [SIGNAL_INTERVAL]]]]
#include <iostream>
#include <map>
#include <thread>

#include "test/bench/talker.h"

namespace test {
namespace {

/// `round(talker, side, count)` is timed.
template <class Rounds>
double talk(Shape shape, Rounds rounds) {
    return on_two_processors([&](const Side& side) {
        Talker talker{shape};
        talker.join(side);
        return side.time([&](uint64_t count) { rounds(talker, side, count); });
    });
}

enum class Pace { polls, polls_for_each_send, sleeps };

/// Half of a round trip. The side that begins replaces each receive while its next message travels.
double latency(Shape shape, Pace pace) {
    const auto exchange = [&](Talker& talker, const Side& side, uint64_t count) {
        for (uint64_t round = 0; round < count; ++round) {
            if (!side.is_first) talker.await_receive(pace == Pace::sleeps);
            talker.send();
            if (!side.is_first || round > 0) talker.post_receive();
            if (pace == Pace::polls_for_each_send) talker.await_completions();
            if (side.is_first) talker.await_receive(pace == Pace::sleeps);
        }
        if (side.is_first) talker.post_receive();
    };
    return talk(shape, exchange) / 2;
}

Shape with_two_evds(Shape shape) {
    shape.has_two_evds = true;
    return shape;
}

double stream(Shape shape, void (Talker::*post)()) {
    return talk(shape, [&](Talker& talker, const Side& side, uint64_t count) {
        for (; side.is_first && count > 0; --count) {
            (talker.*post)();
            talker.await_room();
        }
        talker.await_completions();
        for (; post == &Talker::send && count > 0; --count) {
            talker.await_receive();
            talker.post_receive();
        }
    });
}

double write_ping_pong(Shape shape, bool polls) {
    return talk(shape,
                [&](Talker& talker, const Side& side, uint64_t count) {
                    for (; count > 0; --count) {
                        const auto value = static_cast<uint8_t>(talker.last_byte_out() + 1);
                        const auto answer = [&] {
                            talker.last_byte_out() = value;
                            talker.write();
                            talker.await_room();
                        };
                        if (side.is_first) answer();
                        while (talker.last_byte_in() != value) {
                            if (polls) talker.poll();
                        }
                        if (!side.is_first) answer();
                    }
                }) /
           2;
}

/// Pairs that sleep in dat_evd_wait, all on the same two processors. The time is for one message of any.
double crowded(Shape shape, int pairs) {
    const Pipe results;
    std::list<Child> children;
    for (int pair = 0; pair < pairs; ++pair) children.emplace_back([&] { results.put(latency(shape, Pace::sleeps)); });
    double rate = 0;
    for (int pair = 0; pair < pairs; ++pair) rate += 1 / results.take<double>();
    return 1 / rate;
}

const std::map<std::string, double (*)(Shape)>& works() {
    static const std::map<std::string, double (*)(Shape)> all{
        {"send-latency", [](Shape shape) { return latency(shape, Pace::polls); }},
        {"send-latency-two-evds", [](Shape shape) { return latency(with_two_evds(shape), Pace::polls); }},
        {"send-latency-awaited", [](Shape shape) { return latency(with_two_evds(shape), Pace::polls_for_each_send); }},
        {"send-stream", [](Shape shape) { return stream(shape, &Talker::send); }},
        {"write-stream", [](Shape shape) { return stream(shape, &Talker::write); }},
        {"read-stream", [](Shape shape) { return stream(shape, &Talker::read); }},
        {"write-to-poller", [](Shape shape) { return write_ping_pong(shape, true); }},
        {"write-to-spinner", [](Shape shape) { return write_ping_pong(shape, false); }},
        {"two-ranks-waiting", [](Shape shape) { return crowded(shape, 1); }},
        {"eight-ranks-waiting", [](Shape shape) { return crowded(shape, 4); }},
        {"main-thread", [](Shape shape) { return loop_in_one_thread(shape.size, false); }},
        {"worker-thread", [](Shape shape) { return loop_in_one_thread(shape.size, true); }},
        {"two-threads-one-ia", [](Shape shape) { return loop_in_two_threads(shape.size, true); }},
        {"two-threads-two-ias", [](Shape shape) { return loop_in_two_threads(shape.size, false); }},
        {"bare-socket", [](Shape shape) { return pass_by_socket(shape.size, false); }},
        {"bare-socket-waiting", [](Shape shape) { return pass_by_socket(shape.size, true); }},
        {"bare-cache-line", [](Shape) { return pass_cache_line(); }},
        {"bare-memcpy", [](Shape shape) { return copy_memory(shape.size); }},
        {"bare-writev", [](Shape shape) { return copy_between_processes(shape.size); }},
        {"bare-writev-ping-pong", [](Shape) { return pass_word_by_system_call(); }},
    };
    return all;
}

}  // namespace
}  // namespace test

int main(int count, char** arguments) try {
    if (count < 2 || !test::works().contains(arguments[1])) {
        std::cerr
            << "usage: transport-bench WORK [BYTES [SEGMENTS [CONNECTIONS [SIGNAL_INTERVAL]]]]\nWORK is one of:\n";
        for (const auto& [name, work] : test::works()) std::cerr << "  " << name << '\n';
        return 2;
    }
    test::Shape shape;
    const std::array fields{&shape.size, &shape.segments, &shape.connections, &shape.signal_interval};
    for (int place = 2; place < count; ++place) *fields.at(place - 2) = std::stoul(arguments[place]);
    std::cout << test::works().at(arguments[1])(shape) * 1e6 << '\n';
    return 0;
} catch (const std::exception& failure) {
    std::cerr << "transport-bench: " << failure.what() << '\n';
    return 1;
}
