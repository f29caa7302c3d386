// Close, free and disconnect in one thread, against waits and posts in others. RACES says how many.
#include <unistd.h>

#include <atomic>
#include <random>
#include <thread>

#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test {
namespace {

enum Action {
    close_own,
    close_peers,
    free_own,
    free_peers,
    disconnect,
    disconnect_gracefully,
    peer_disconnects,
    free_waited_for,
    free_region,
    actions
};

bool is_one_of(DAT_RETURN result, std::initializer_list<DAT_RETURN_TYPE> types) {
    return std::any_of(types.begin(), types.end(), [&](DAT_RETURN type) { return DAT_GET_TYPE(result) == type; });
}

struct Racer : Node {
    Buffer& outbox = buffer(70'000);
    Buffer& inbox = buffer(70'000);
    Buffer& target = buffer(64);
};

class Race {
public:
    Race(Racer& own, Racer& peer, unsigned seed) : own_{own}, peer_{peer}, random_{seed} {
        connect(own, own_ep_, peer, peer_ep_);
        must(dat_cno_create(own.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno_));
        must(dat_lmr_create(own.ia, DAT_MEM_TYPE_LMR, {own.outbox.lmr}, 0, own.pz, DAT_MEM_PRIV_ALL_FLAG,
                            DAT_VA_TYPE_VA, &lmr_, &key_, nullptr, nullptr, nullptr));
    }

    void run() {
        const auto action = static_cast<Action>(random_() % actions);
        const unsigned waits = random_() % 3;
        const DAT_SEG_LENGTH size = random_() % 8 == 0 ? 70'000 : 8;
        // Some run for long enough that the lock becomes biased to the poster.
        const unsigned posts_before = random_() % 16 == 0 ? 300 : random_() % 6;
        std::thread waiter{[&] { wait(waits); }};
        std::thread poster{[&] { post(size); }};
        while (posts_ < posts_before) std::this_thread::yield();
        act(action);

        is_over_ = true;
        // Whichever of these is still there sends the waiter away.
        dat_evd_free(spare_);
        dat_cno_free(cno_);
        dat_evd_set_unwaitable(own_.receives);
        waiter.join();
        poster.join();
        tidy();
    }

private:
    void wait(unsigned which) const {
        DAT_EVENT event{};
        DAT_COUNT remaining = 0;
        DAT_EVD_HANDLE woken = nullptr;
        DAT_RETURN result = DAT_SUCCESS;
        while (result == DAT_SUCCESS) {
            result = which == 2 ? dat_cno_wait(cno_, DAT_TIMEOUT_INFINITE, &woken)
                                : dat_evd_wait(which == 0 ? own_.receives : spare_, DAT_TIMEOUT_INFINITE, 1, &event,
                                               &remaining);
        }
        EXPECT_TRUE(is_one_of(result, {DAT_ABORT, DAT_INVALID_HANDLE, DAT_INVALID_STATE})) << describe(result);
    }

    void post(DAT_SEG_LENGTH size) {
        DAT_EVENT event{};
        for (; !is_over_; ++posts_) {
            const DAT_LMR_TRIPLET message{own_.outbox.local().virtual_address, size, key_};
            for (const DAT_RETURN result :
                 {receive(peer_ep_, peer_.inbox.local()), send(own_ep_, message), receive(own_ep_, own_.inbox.local()),
                  send(peer_ep_, peer_.outbox.local(0, 8)),
                  write(own_ep_, own_.outbox.local(0, 8), peer_.target.remote())}) {
                EXPECT_TRUE(
                    is_one_of(result, {DAT_SUCCESS, DAT_INVALID_HANDLE, DAT_INVALID_STATE, DAT_INSUFFICIENT_RESOURCES}))
                    << describe(result);
            }
            for (DAT_EVD_HANDLE evd : {own_.requests, own_.receives, peer_.requests, peer_.receives}) {
                while (dat_evd_dequeue(evd, &event) == DAT_SUCCESS) {}
            }
        }
    }

    void act(Action action) {
        switch (action) {
            case close_own: return own_.close();
            case close_peers: return peer_.close();
            case free_own: return must(dat_ep_free(own_ep_));
            case free_peers: return must(dat_ep_free(peer_ep_));
            case disconnect: return must(dat_ep_disconnect(own_ep_, DAT_CLOSE_ABRUPT_FLAG));
            case disconnect_gracefully: return must(dat_ep_disconnect(own_ep_, DAT_CLOSE_GRACEFUL_FLAG));
            case peer_disconnects: return must(dat_ep_disconnect(peer_ep_, DAT_CLOSE_ABRUPT_FLAG));
            case free_waited_for: return must(dat_evd_free(spare_));
            default: return must(dat_lmr_free(lmr_));
        }
    }

    /// What has gone already refuses each of these.
    void tidy() const {
        for (DAT_EP_HANDLE ep : {own_ep_, peer_ep_})
            EXPECT_TRUE(is_one_of(dat_ep_free(ep), {DAT_SUCCESS, DAT_INVALID_HANDLE}));
        dat_lmr_free(lmr_);
        dat_evd_clear_unwaitable(own_.receives);
        DAT_EVENT event{};
        for (const Node* node : {&own_, &peer_}) {
            for (DAT_EVD_HANDLE evd : {node->connections, node->receives, node->requests, node->async_events}) {
                while (dat_evd_dequeue(evd, &event) == DAT_SUCCESS) {}
            }
        }
    }

    Racer& own_;
    Racer& peer_;
    std::mt19937 random_;
    DAT_EP_HANDLE own_ep_ = own_.make_ep();
    DAT_EP_HANDLE peer_ep_ = peer_.make_ep();
    DAT_EVD_HANDLE spare_ = own_.make_evd(DAT_EVD_DTO_FLAG);
    DAT_CNO_HANDLE cno_{};
    DAT_LMR_HANDLE lmr_{};
    DAT_LMR_CONTEXT key_{};
    std::atomic<unsigned> posts_{};
    std::atomic<bool> is_over_{};
};

TEST(Races, OfCloseFreeAndDisconnectAgainstWaitAndPostAllEnd) {
    const Setting quiet{"DAPL_LOG", "silent"};
    const Setting few_receives{"DAPL_UCM_QP_SIZE", "16"};
    const char* chosen = std::getenv("RACES");
    const unsigned count = chosen != nullptr ? std::stoul(chosen) : 200;
    for (unsigned seed = 0; seed < count && !HasFailure();) {
        Racer own;
        Racer peer;
        // The handles of a closed adapter's objects are reused only after many more have been freed.
        for (; seed < count && own.ia != nullptr && peer.ia != nullptr; ++seed) {
            SCOPED_TRACE(seed);
            alarm(patience / 1'000'000);  // A hang ends the program.
            Race{own, peer, seed}.run();
        }
    }
    alarm(0);
    std::cout << count << " races\n";
}

}  // namespace
}  // namespace test
