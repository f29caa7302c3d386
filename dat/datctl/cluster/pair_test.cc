// The two sides take turns to lead, and the one that has dialled begins, as iWARP demands. The other echoes each
// message, until the first byte of one says that it is its turn.
#include "dat/datctl/cluster/pair_test.h"

#include <sched.h>

#include <cstring>
#include <random>

#include "dat/datctl/rate_search.h"

namespace datctl::cluster {
namespace {

using namespace std::chrono_literals;

/// A wait would add an interrupt and a wake-up to the latency, so it comes only after so much polling.
constexpr auto spin_time = 500us;
constexpr uint8_t echo_it = 'E';
constexpr uint8_t your_turn = 'Y';

struct WrongData : Failure {
    using Failure::Failure;
};

class PairTest {
public:
    PairTest(Links& links, const Link& link, double timeout, double seconds)
        : links_{links}, link_{link}, deadline_{after(timeout)}, time_for_a_figure_{seconds} {}

    Json run() {
        if (!link_.is_dialled) follow();
        check_data();
        const double latency = measure_latency();
        const double rate = rate_of([&](uint64_t count) { return time_writes(count); }, time_for_a_figure_);
        links_.source()[0] = your_turn;
        send(links_.source().first(1));
        if (link_.is_dialled) follow();
        while (requests_ > 0) take_completion();
        return {{"latency_us", latency}, {"megabytes_per_second", rate * block_size / 1e6}};
    }

private:
    void follow() {
        for (uint32_t size = receive(); link_.inbox[0] != your_turn; size = receive()) send(link_.inbox.first(size));
    }

    void check_data() {
        static std::mt19937_64 random{std::random_device{}()};
        const std::span<uint8_t> source = links_.source();
        for (size_t at = 0; at < source.size(); at += sizeof(uint64_t)) {
            const uint64_t word = random();
            std::memcpy(&source[at], &word, sizeof word);
        }
        round_trip(message_size);
        if (!std::ranges::equal(link_.inbox, source.first(message_size)))
            throw WrongData{"a message has come back with other bytes"};
        post(dat_ep_post_rdma_write, source);
        post(dat_ep_post_rdma_read, links_.sink());
        while (requests_ > 0) take_completion();
        if (!std::ranges::equal(links_.sink(), source))
            throw WrongData{"an RDMA read has given other bytes than were written"};
    }

    /// The median, of half a round trip.
    double measure_latency() {
        constexpr size_t min_samples = 5;
        constexpr size_t max_samples = 1000;
        std::vector<double> samples;
        const auto end = Clock::now() + time_for_a_figure_;
        for (auto now = Clock::now(); samples.size() < min_samples || (now < end && samples.size() < max_samples);) {
            round_trip(8);
            const auto before = std::exchange(now, Clock::now());
            samples.push_back(std::chrono::duration<double, std::micro>{now - before}.count() / 2);
        }
        std::ranges::sort(samples);
        return samples[samples.size() / 2];
    }

    Seconds time_writes(uint64_t count) {
        const auto start = Clock::now();
        while (count-- > 0) post(dat_ep_post_rdma_write, links_.source());
        round_trip(1);  // On iWARP a write completes before it has arrived.
        return Clock::now() - start;
    }

    void round_trip(uint32_t size) {
        links_.source()[0] = echo_it;
        send(links_.source().first(size));
        if (receive() != size) throw WrongData{"a message has come back with another length"};
    }

    void send(std::span<const uint8_t> bytes) {
        DAT_LMR_TRIPLET segment = make_room(bytes);
        check("dat_ep_post_send", dat_ep_post_send(link_.ep, 1, &segment, {}, DAT_COMPLETION_DEFAULT_FLAG));
    }

    template <class Call>
    void post(Call call, std::span<const uint8_t> bytes) {
        DAT_LMR_TRIPLET segment = make_room(bytes);
        check("the post of an RDMA operation",
              call(link_.ep, 1, &segment, {}, &link_.remote, DAT_COMPLETION_DEFAULT_FLAG));
    }

    DAT_LMR_TRIPLET make_room(std::span<const uint8_t> bytes) {
        while (requests_ == window) take_completion();
        ++requests_;
        return links_.segment(bytes);
    }

    /// Returns the length of the next message.
    uint32_t receive() {
        while (!arrived_) take_completion();
        links_.post_receive(link_);
        return *std::exchange(arrived_, std::nullopt);
    }

    void take_completion() {
        const DAT_DTO_COMPLETION_EVENT_DATA completion = next_event().event_data.dto_completion_event_data;
        if (completion.ep_handle != link_.ep) return;  // Another connection has ended, and its turn will show that.
        if (completion.status != DAT_DTO_SUCCESS) throw Failure{describe(completion.status)};
        if (completion.user_cookie.as_64 == 0) {
            --requests_;
        } else {
            arrived_ = completion.transfered_length;
        }
    }

    [[nodiscard]] DAT_EVENT next_event() const {
        DAT_EVENT event{};
        for (const auto end = Clock::now() + spin_time; Clock::now() < std::min(end, deadline_);) {
            if (dat_evd_dequeue(links_.completions(), &event) == DAT_SUCCESS) return event;
            sched_yield();  // The peer may be waiting for this core.
        }
        for (DAT_COUNT remaining = 0; Clock::now() < deadline_;) {
            if (dat_evd_wait(links_.completions(), 100'000, 1, &event, &remaining) == DAT_SUCCESS) return event;
        }
        throw Failure{"the test has not ended in time (is the link cut, or very slow? See --timeout)"};
    }

    Links& links_;
    const Link& link_;
    Clock::time_point deadline_;
    Seconds time_for_a_figure_;
    int requests_{};
    std::optional<uint32_t> arrived_;  ///< The length of the message in the inbox.
};

}  // namespace

Json test_pair(Links& links, int peer, double timeout, double seconds) {
    const Link& link = links.link_to(peer);
    try {
        DAT_EP_STATE state{};
        check("dat_ep_get_status", dat_ep_get_status(link.ep, &state, nullptr, nullptr));
        if (state != DAT_EP_STATE_CONNECTED) throw Failure{"the connection has ended"};
        return PairTest{links, link, timeout, seconds}.run();
    } catch (const Failure& failure) {
        // Then the peer can write here no more, and the library has finished with its own account.
        dat_ep_disconnect(link.ep, DAT_CLOSE_ABRUPT_FLAG);
        const bool is_wrong_data = dynamic_cast<const WrongData*>(&failure) != nullptr;
        return {{"wrong_data", is_wrong_data},
                {"cause", is_wrong_data || link.failure[0] == '\0' ? failure.what() : link.failure.data()}};
    }
}

}  // namespace datctl::cluster
