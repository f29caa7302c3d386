// An EVD. It owns its queued events and, if it takes completions, a CQ.
//
// Its own lock guards it. dequeue(), wait() and poll_links() are called with that lock. The other public calls take it,
// and need the adapter's lock unless they say otherwise.
#pragma once

#include "dapl/events/notifier.h"
#include "dapl/support/fifo.h"
#include "dapl/transfer/work_queue.h"

namespace dapl {

class EventDispatcher final : public Object, public CacheAligned, private Notifier::Source {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_EVD;

    EventDispatcher(Adapter& adapter, DAT_EVD_FLAGS flags);
    ~EventDispatcher() override;
    Status open(DAT_COUNT length);

    [[nodiscard]] bool takes(DAT_EVD_FLAGS flag) const override { return (flags_ & flag) != 0; }
    transport::Cq* cq() { return cq_.get(); }
    WorkTable& work() { return work_; }
    /// The caller holds the EVD's lock.
    std::span<uint64_t> counters() { return counters_; }

    /// `Cq` is the transport's interface, or the provider's own class, whose poll is then inlined.
    template <class Cq>
    Status dequeue(DAT_EVENT& event);
    Status wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& event, DAT_COUNT& remaining);
    /// For a thread that sleeps on its CNO, and has found its links ready.
    void poll_links();

    // An EP may call these two with its own lock alone.
    /// Takes in all that the CQ has.
    void collect();
    /// The same, but it stops short of an overflow.
    void collect_what_fits();
    /// Reports the queue's work as flushed. With `last`, only that is reported, and the earlier work is forgotten.
    void flush(WorkQueue& queue, std::optional<Wqe> last = {});

    void deliver(const DAT_EVENT& event) override;
    Status post_software(const DAT_EVENT& event);
    [[nodiscard]] bool is_full() const;
    void detach(transport::Qp& qp);
    Status resize(DAT_COUNT length);
    /// `cno` may be null, or a CNO of another HCA.
    Status set_notifier(DAT_CNO_HANDLE cno);
    /// Arms its CQ afresh, if it has a CNO. That must follow each new EP, and a change in what one wakes for.
    void keep_armed();
    void set_enabled(bool is_enabled);
    void set_waitable(bool is_waitable);
    DAT_EVD_PARAM describe();
    void dismiss_waiters() override { waiters_.dismiss(hca().reactor()); }
    void on_fault(transport::Fault fault, Object* subject) override;
    void on_tick(const Tick& tick) override;
    void report(Report& report) override;

private:
    /// On an EVD of completions, the reference leaves the error class out of the results that mean
    /// "no event", and consumers compare them with ==.
    [[nodiscard]] DAT_RETURN nothing(DAT_RETURN_TYPE type) const { return cq_ ? DAT_RETURN{type} : error(type); }

    // These need the EVD's lock.
    void queue(const DAT_EVENT& event, bool notifies);
    void queue(const transport::Completion& completion);
    [[gnu::noinline]] void take(DAT_EVENT& event);
    bool make_room();
    void notify();
    void drain_cq(bool moves_data = true);
    Status arm();
    void rearm();
    void acknowledge();
    Status block(DAT_TIMEOUT timeout);
    int prepare_to_sleep();
    void spin(const Deadline& deadline);
    /// Consumers take one event for each wait on the CNO, so that stays triggered for as long as any are left.
    void update_notifier();

    Status check_length(DAT_COUNT length) const;
    void on_cq_notify();
    void on_cq_readable();
    void report_overflow();

    Fifo<DAT_EVENT> events_;
    std::unique_ptr<transport::Cq> cq_;
    WorkTable work_{lock()};
    WaitQueue waiters_{lock(), hca().wakeups()};
    std::array<uint64_t, DCNT_EVD_ALL_COUNTERS> counters_{};
    uint32_t length_{};
    DAT_EVD_FLAGS flags_;
    uint32_t threshold_{};
    uint32_t waits_until_spin_{};
    bool is_satisfied_{};  ///< The waiter has been notified with its threshold reached.
    bool was_made_unwaitable_{};
    bool is_enabled_ = true;
    bool is_waitable_ = true;
    bool has_overflowed_{};

    std::unique_ptr<Notifier> relay_;  ///< It is the notifier, where the CNO is another HCA's.
    Use<Notifier> notifier_;
    std::atomic<bool> has_notifier_{};  ///< For on_cq_notify(), which has no lock.
    Watch watch_;                       ///< On the CQ, while there is a notifier.
    Deferred rearming_;
    Timer rearm_timer_;
    Deferred reporting_overflow_;

    uint64_t events_waited_for_{};

    // The adapter's lock guards the rest, which is as the last tick found it.
    struct Activity {
        uint64_t calls{};
        uint64_t sleeps{};
        uint64_t events{};
    } activity_at_tick_;
    [[nodiscard]] Activity activity() const;
    Clock::time_point last_call_ = Clock::now();  ///< The last dequeue or wait began no later than this.
    Clock::time_point last_event_ = last_call_;
    Clock::time_point polling_since_ = last_call_;
};

template <class Cq>
Status EventDispatcher::dequeue(DAT_EVENT& event) {
    if (waiters_.has_waiters()) [[unlikely]]
        return invalid_state(DAT_INVALID_STATE_EVD_WAITER);
    ++counters_[DCNT_EVD_DEQUEUE];
    if (!events_.empty()) {
        take(event);
        update_notifier();
    } else {
        transport::Completion completion;
        do {
            if (!cq_ || static_cast<Cq&>(*cq_).poll({&completion, 1}) == 0) {
                ++counters_[DCNT_EVD_DEQUEUE_NOT_FOUND];
                return nothing(DAT_QUEUE_EMPTY);
            }
        } while (work_.retire(completion, event) == Outcome::no_event);
        event.evd_handle = handle();
    }
    ++counters_[DCNT_EVD_DEQUEUE_FOUND];
    return Status::ok();
}

}  // namespace dapl
