// One side's part in one round of the mix. It owns that round's EVDs, links and threads.
#pragma once

#include <atomic>
#include <deque>
#include <thread>

#include "test/mix/link.h"
#include "test/support/remote.h"

namespace test::mix {

/// One side's way to the other, apart from the adapter.
struct Channel {
    const Pipe& out;
    const Pipe& in;

    template <class T>
    [[nodiscard]] T swap(const T& own) const {
        out.put(own);
        return in.take<T>();
    }
};

class Round {
public:
    /// Side 0 connects to the service point of side 1.
    Round(Node& node, const Plan& plan, size_t side, const Channel& channel, const Card& peer)
        : node_{node}, plan_{plan}, side_{side}, channel_{channel}, peer_{peer} {}

    /// On the first broken rule, it prints that with the seed, and ends the process.
    void play();

private:
    template <class Body>
    void or_fail(Body body);
    template <class Body>
    void start(Body body);

    void set_up();
    void start_threads();
    void await_links(bool (Link::*is_so)());
    void tear_down();

    void post(Random& random);
    void poll(const std::vector<DAT_EVD_HANDLE>& evds, Random& random);
    void wait(DAT_EVD_HANDLE evd, Random& random);
    void wait_on_cno(size_t evd_count, Random& random);
    /// Returns 1 for the last event of an EVD, and otherwise 0.
    size_t dispatch(const DAT_EVENT& event);
    Link& link_of(DAT_EP_HANDLE ep);

    Node& node_;
    const Plan& plan_;
    size_t side_;
    Channel channel_;
    Card peer_;

    DAT_CNO_HANDLE cno_{};
    std::vector<DAT_EVD_HANDLE> evds_;
    std::optional<SharedReceives> shared_;
    std::deque<Link> links_;
    std::vector<std::jthread> threads_;
    std::atomic<uint64_t> events_{};
    std::atomic<bool> is_over_{};
};

}  // namespace test::mix
