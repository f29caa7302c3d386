// An EVD. It owns its queued events and, if it takes completions, a completion queue.
// Used under the adapter's lock.
#pragma once

#include "dapl/adapter/adapter.h"
#include "dapl/events/event_queue.h"

namespace dapl {

class Notifier;
struct Attached;
struct Triggered;

class EventDispatcher final : public Object, public ListHook<Attached>, public ListHook<Triggered> {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_EVD;

    /// What makes the completions of one EP queue wake a waiter.
    enum class Wakes : uint8_t { always, unless_unsignalled, if_solicited };

    EventDispatcher(Adapter& adapter, DAT_EVD_FLAGS flags);
    ~EventDispatcher() override;
    Status open(DAT_COUNT length);

    [[nodiscard]] bool takes(DAT_EVD_FLAGS flag) const { return (flags_ & flag) != 0; }
    [[nodiscard]] bool is_full() const { return events_.size() >= length_; }
    transport::Cq* completions() { return cq_.get(); }
    std::span<uint64_t> counters() { return counters_; }
    void count_stream(Wakes wakes, int change) { streams_[static_cast<size_t>(wakes)] += change; }

    /// `fill` gets a zeroed event. One that is not `notifying` wakes nobody.
    template <class Fill>
    void post(bool notifying, Fill fill) {
        if (events_.size() >= length_ && !make_room()) [[unlikely]]
            return;
        DAT_EVENT& event = events_.push();
        event = {};
        fill(event);
        event.evd_handle = handle();
        if (notifying && (notifier_ || waiters_.has_visitors())) notify();
    }
    void post(const DAT_EVENT& event);
    Status post_software(const DAT_EVENT& event);

    /// Takes in all that the completion queue has.
    void collect() {
        while (cq_ && cq_->poll()) {}
    }

    Status dequeue(DAT_EVENT& event);

    /// True where a dequeue would go to the completion queue.
    [[nodiscard]] bool is_usual_dequeue() const {
        return (waiters_.visitors() | static_cast<int>(events_.size())) == 0 && cq_;
    }
    /// `Completions` is the class of that queue. `describe(id, length)` may write the event of a completion
    /// straight into `event`, and returns whether it did. If not, take_queued() ends the dequeue.
    template <class Completions, class Describe>
    bool poll(DAT_EVENT& event, Describe describe) {
        if (!static_cast<Completions&>(*cq_).take(describe)) return false;
        event.evd_handle = handle();
        ++counters_[DCNT_EVD_DEQUEUE];
        ++counters_[DCNT_EVD_DEQUEUE_FOUND];
        return true;
    }
    Status take_queued(DAT_EVENT& event) {
        ++counters_[DCNT_EVD_DEQUEUE];
        if (events_.empty()) {
            ++counters_[DCNT_EVD_DEQUEUE_NOT_FOUND];
            return nothing(DAT_QUEUE_EMPTY);
        }
        ++counters_[DCNT_EVD_DEQUEUE_FOUND];
        take(event);
        return Status::ok();
    }

    Status wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& event, DAT_COUNT& remaining);
    void dismiss_waiters() override { waiters_.dismiss(); }

    Status resize(DAT_COUNT length);
    /// `cno` may be null, or a CNO of another HCA.
    Status set_notifier(DAT_CNO_HANDLE cno);
    Status set_enabled(bool is_enabled);
    void set_waitable(bool is_waitable);
    DAT_EVD_PARAM describe();

    /// Makes sure that the next completion is noticed though nobody polls.
    Status arm();
    /// Says that a thread is going to sleep, on this EVD or on its CNO.
    void note_sleeper();

private:
    /// On an EVD of completions, the reference leaves the error class out of the results that mean
    /// "no event", and consumers compare them with ==.
    [[nodiscard]] DAT_RETURN nothing(DAT_RETURN_TYPE type) const { return cq_ ? DAT_RETURN{type} : error(type); }

    [[gnu::noinline]] void take(DAT_EVENT& event) {
        events_.pop(event);
        if (notifier_ || has_overflowed_) [[unlikely]]
            after_take();
    }

    void after_take();
    bool make_room();
    void notify();
    [[nodiscard]] int streams(Wakes wakes) const { return streams_[static_cast<size_t>(wakes)]; }
    [[nodiscard]] bool is_solicited_only() const;
    Status check_length(DAT_COUNT length) const;
    Status check_wait(DAT_COUNT threshold) const;
    Status block(DAT_TIMEOUT timeout);
    void spin(const Deadline& deadline);
    void arm_for_notifier();
    void acknowledge();
    void look_at_sleeper();

    EventQueue events_;
    uint32_t length_{};
    DAT_EVD_FLAGS flags_;
    std::unique_ptr<transport::Cq> cq_;
    WaitQueue waiters_;
    std::unique_ptr<Notifier> relay_;  ///< It is the notifier, where the CNO is another HCA's.
    Use<Notifier> notifier_;
    Watch watch_;  ///< On the completion queue, while there is a notifier.
    Timer retry_;
    Timer sleeper_timer_;
    std::array<uint64_t, DCNT_EVD_ALL_COUNTERS> counters_{};
    std::array<int, 3> streams_{};
    uint32_t threshold_{};
    uint32_t waits_until_spin_{};
    bool is_satisfied_{};  ///< The waiter has been notified with its threshold reached.
    bool was_made_unwaitable_{};
    bool is_enabled_ = true;
    bool is_waitable_ = true;
    bool has_overflowed_{};
    bool sleeper_had_events_{};  ///< At the last look.
};

}  // namespace dapl
