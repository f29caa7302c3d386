// Moves an adapter's fabric along: it polls the one endpoint, and hands each packet to its QP. Any CQ's poll does that
// for all, and otherwise the service thread. Its own lock guards it, and comes before those of QPs.
#pragma once

#include <unordered_map>

#include "providers/ofi/fabric/queue_pair.h"

namespace dapl::ofi {

class Dispatcher final : public Fabric, public CacheAligned, private Progress::Link {
public:
    Dispatcher(transport::Host& host, PolledLinks& polled, std::chrono::milliseconds timeout);
    /// It gives the last sends one more moment.
    ~Dispatcher() override;
    Status open(const FabricChoice& choice);

    [[nodiscard]] const FabricAddress& address() const override { return endpoint_.address(); }
    [[nodiscard]] bool has_wait_descriptor() const override { return endpoint_.wait_descriptor() >= 0; }
    Status create_cq(Callback on_notify, uint32_t length, std::unique_ptr<transport::Cq>& queue) override;
    Status create_qp(KeyTable& keys, const transport::QpAttr& attr, uint32_t number,
                     std::unique_ptr<transport::Qp>& qp) override;

    // These are for CQs.
    void poll(Poll how);
    /// Nobody may poll for a while.
    void on_arm();

    // These are for a QP, without its lock.
    Status add(uint64_t stream, FabricQp& qp);
    void remove(uint64_t stream, FabricQp& qp);

    // These take no lock that comes before a QP's.
    RdmEndpoint& endpoint() { return endpoint_; }
    [[nodiscard]] bool is_polled() const { return progress_.is_polled(); }
    void ask_for_visits(FabricQp& qp);
    /// There is work that may need polls, and of which the wait descriptor may say nothing.
    void stir() {
        has_new_work_.store(true, std::memory_order_relaxed);
        if (is_poll_far_off_.load(std::memory_order_relaxed)) wake();
    }

private:
    /// Returns how many completions it has found. `is_last` says that no poll follows soon.
    uint32_t move(bool is_last);
    void visit(bool is_last);
    void wake();

    // The service thread's calls.
    void on_readable();
    void serve();
    void tick();

    void lock() override { lock_.lock(); }
    void unlock() override { lock_.unlock(); }
    bool make_progress() override { return move(true) > 0; }
    void set_polled(bool is_polled) override;
    void on_poller_sleeping() override;

    transport::Host& host_;
    RdmEndpoint endpoint_;
    BiasedLock lock_{BiasedLock::poller_rank};
    std::unordered_map<uint64_t, FabricQp*> streams_;
    List<RcQp> visited_;
    Progress progress_;

    BiasedLock newcomers_lock_{BiasedLock::cq_rank};
    List<RcQp> newcomers_;
    std::atomic<bool> has_newcomers_{};

    std::atomic<bool> has_new_work_{};
    std::atomic<bool> is_poll_far_off_{};  ///< The service thread's next poll is far off.
    Clock::duration interval_{};
    Clock::time_point spin_until_;
    uint32_t max_pings_;
    Watch watch_;
    Timer poll_timer_;
    Timer tick_timer_;
};

}  // namespace dapl::ofi
