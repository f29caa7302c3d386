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
    transport::CompletionQueue* completions() { return completions_.get(); }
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
        while (completions_ && completions_->poll()) {}
    }

    Status dequeue(DAT_EVENT& event) {
        if (waiters_.has_visitors()) return invalid_state(DAT_INVALID_STATE_EVD_WAITER);
        ++counters_[DCNT_EVD_DEQUEUE];
        if (events_.empty()) {
            while (completions_ && completions_->poll() && events_.empty()) {}
            if (events_.empty()) {
                ++counters_[DCNT_EVD_DEQUEUE_NOT_FOUND];
                const Status empty = nothing(DAT_QUEUE_EMPTY);
                if (++empty_polls_ % polls_before_yield == 0) give_way();
                return empty;
            }
        }
        ++counters_[DCNT_EVD_DEQUEUE_FOUND];
        empty_polls_ = 0;
        take(event);
        return Status::ok();
    }

    Status wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT& event, DAT_COUNT& remaining);
    void dismiss_waiter() { waiters_.dismiss(); }

    Status resize(DAT_COUNT length);
    Status set_notifier(Notifier* notifier);
    Status set_enabled(bool is_enabled);
    void set_waitable(bool is_waitable);
    DAT_EVD_PARAM describe();

    /// Makes sure that the next completion is noticed though nobody polls.
    Status arm();

private:
    static constexpr uint32_t polls_before_yield = 256;
    /// On an EVD of completions, the reference leaves the error class out of the results that mean
    /// "no event", and consumers compare them with ==.
    [[nodiscard]] DAT_RETURN nothing(DAT_RETURN_TYPE type) const {
        return completions_ ? DAT_RETURN{type} : error(type);
    }

    void take(DAT_EVENT& event) {
        events_.pop(event);
        if (notifier_ || has_overflowed_) [[unlikely]]
            after_take();
    }

    void after_take();
    bool make_room();
    void notify();
    [[nodiscard]] int streams(Wakes wakes) const { return streams_[static_cast<size_t>(wakes)]; }
    [[nodiscard]] bool is_solicited_only() const;
    Status check_wait(DAT_COUNT threshold) const;
    Status block(DAT_TIMEOUT timeout);
    void spin(const Deadline& deadline);
    void give_way();
    void acknowledge();

    EventQueue events_;
    uint32_t length_{};
    DAT_EVD_FLAGS flags_;
    std::unique_ptr<transport::CompletionQueue> completions_;
    WaitQueue waiters_;
    Use<Notifier> notifier_;
    Watch watch_;  ///< On the completion queue, while there is a notifier.
    std::array<uint64_t, DCNT_EVD_ALL_COUNTERS> counters_{};
    std::array<int, 3> streams_{};
    uint32_t threshold_{};
    uint32_t waits_until_spin_{};
    bool is_satisfied_{};  ///< The waiter has been notified with its threshold reached.
    bool was_made_unwaitable_{};
    bool is_enabled_ = true;
    bool is_waitable_ = true;
    bool has_overflowed_{};
    uint32_t empty_polls_{};
};

}  // namespace dapl
