// Threads of one process, each of which passes messages between two EPs of its own.
#include <future>

#include "test/bench/pair.h"
#include "test/support/node.h"

namespace test {
namespace {

class alignas(64) Loop {
public:
    Loop(Node& node, size_t size)
        : outgoing_{node.buffer(size + 128).local(64, size)}, incoming_{node.buffer(size + 128).local(64, size)} {
        requests_ = node.requests = node.make_evd(DAT_EVD_DTO_FLAG);
        receives_ = node.receives = node.make_evd(DAT_EVD_DTO_FLAG);
        sender_ = node.make_ep();
        receiver_ = node.make_ep();
        node.start_connect(sender_, node);
        must(dat_cr_accept(node.next_request(), receiver_, 0, nullptr));
        for (int count = 0; count < 2; ++count) expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    /// Returns the seconds for one message.
    double run_for(Seconds time) {
        constexpr int batch = 64;
        const auto start = std::chrono::steady_clock::now();
        for (int count = batch;; count += batch) {
            for (int left = batch; left > 0; --left) pass_message();
            const Seconds taken = std::chrono::steady_clock::now() - start;
            if (taken >= time) return taken.count() / count;
        }
    }
    double time_on(int processor) {
        pin_to(processor);
        run_for(Seconds{0.05});
        return run_for(Seconds{0.2});
    }

private:
    void pass_message() {
        must(dat_ep_post_recv(receiver_, 1, &incoming_, {}, plain));
        must(dat_ep_post_send(sender_, 1, &outgoing_, {}, plain));
        for (DAT_EVD_HANDLE evd : {receives_, requests_}) {
            while (dat_evd_dequeue(evd, &event_) != DAT_SUCCESS) {}
        }
    }

    DAT_LMR_TRIPLET outgoing_;
    DAT_LMR_TRIPLET incoming_;
    DAT_EVD_HANDLE requests_;
    DAT_EVD_HANDLE receives_;
    DAT_EP_HANDLE sender_;
    DAT_EP_HANDLE receiver_;
    DAT_EVENT event_{};
};

}  // namespace

double loop_in_one_thread(size_t size, bool is_worker) {
    Node node;
    Loop loop{node, size};
    loop.run_for(Seconds{0.02});  // The main thread has used the objects first.
    return std::async(is_worker ? std::launch::async : std::launch::deferred, [&] { return loop.time_on(0); }).get();
}

double loop_in_two_threads(size_t size, bool shares_ia) {
    const Setting apart{"DAPL_SHARED_OPENS", "0"};
    std::array<Node, 2> nodes;
    Loop first{nodes[0], size};
    Loop second{nodes[shares_ia ? 0 : 1], size};
    auto other = std::async(std::launch::async, [&] { return second.time_on(1); });
    const double own = first.time_on(0);
    return std::max(own, other.get());
}

}  // namespace test
