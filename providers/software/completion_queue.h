// A CQ. It owns the completions that QPs have pushed. Those that are ready for the next polls are guarded by the
// EVD's lock, which a poller holds, and the rest by the CQ's own.
#pragma once

#include <mutex>
#include <thread>

#include "dapl/support/fifo.h"
#include "dapl/transport/device.h"
#include "providers/software/progress.h"

namespace dapl::software {

class Cq : public transport::Cq, public CacheAligned {
public:
    Cq(transport::Host& host, void* owner, Callback on_notify)
        : on_notify_{on_notify},
          host_{host},
          owner_{owner},
          reporting_{host.reactor(), call<&Cq::report_overrun>(this)} {}

    /// Programs were debugged on Mellanox's cards, so the length is rounded up as those do it.
    Status open(uint32_t length) { return resize(std::bit_ceil(length + 1) - 1); }
    [[nodiscard]] uint32_t length() const final { return length_; }
    Status resize(uint32_t length) final {
        const std::scoped_lock lock{lock_};
        if (!completions_.reserve(length)) return dat::out_of_memory;
        length_ = length;
        return Status::ok();
    }

    size_t poll_completed(std::span<transport::Completion> completions) final {
        return pop(completions, [] {});
    }

    /// Any thread may call it. `make()` returns the completion.
    template <class Make>
    void push(Make make, bool notifies = true) {
        if (poller_.load(std::memory_order_relaxed) == thread_identity() && queued() == 0 && ready_end_ < ready_.size())
            [[likely]] {
            new (&ready_[ready_end_++]) transport::Completion{make()};
        } else {
            enqueue(make(), notifies);
        }
    }

protected:
    /// `make_progress()` may push more. It is called once at most, and only if too few are queued.
    template <class MakeProgress>
    size_t pop(std::span<transport::Completion> completions, MakeProgress make_progress) {
        bool has_made_progress = false;
        for (size_t count = 0; count < completions.size(); ++count) {
            if (ready_begin_ == ready_end_) {
                ready_begin_ = ready_end_ = 0;
                if (queued() == 0 && !std::exchange(has_made_progress, true)) {
                    // An armed CQ must notify for what a poll for one leaves behind, which enqueue() sees to.
                    if (!is_armed_.load(std::memory_order_relaxed) || completions.size() > 1)
                        poller_.store(thread_identity(), std::memory_order_relaxed);
                    make_progress();
                    poller_.store(nullptr, std::memory_order_relaxed);
                }
                if (ready_end_ == 0) {
                    if (queued() == 0) return count;
                    dequeue();
                }
            }
            completions[count] = ready_[ready_begin_++];
        }
        return completions.size();
    }
    void request_notification() {
        const std::scoped_lock lock{lock_};
        is_armed_ = true;
    }

private:
    [[nodiscard]] uint32_t queued() const { return queued_.load(std::memory_order_relaxed); }
    /// The CQ grows if it must.
    [[gnu::noinline]] void enqueue(const transport::Completion& completion, bool notifies) {
        std::unique_lock lock{lock_};
        if (!completions_.reserve(completions_.size() + 1)) [[unlikely]]
            return reporting_.start();
        completions_.push() = completion;
        queued_.store(completions_.size(), std::memory_order_relaxed);
        if (!notifies || !is_armed_.load(std::memory_order_relaxed)) return;
        is_armed_ = false;
        lock.unlock();
        on_notify_();
    }
    [[gnu::noinline]] void dequeue() {
        const std::scoped_lock lock{lock_};
        while (ready_end_ < ready_.size() && !completions_.empty()) completions_.pop(ready_[ready_end_++]);
        queued_.store(completions_.size(), std::memory_order_relaxed);
    }
    void report_overrun() {
        log(Level::error, "a completion was lost: out of memory");
        host_.fault(transport::Fault::cq_overrun, owner_);
    }

    BiasedLock lock_{BiasedLock::cq_rank};
    Fifo<transport::Completion> completions_;
    std::atomic<uint32_t> queued_{};
    std::atomic<bool> is_armed_{};
    std::atomic<const void*> poller_{};
    size_t ready_begin_{};
    size_t ready_end_{};
    /// They are older than any that are queued. One poll of a full link fits.
    std::array<transport::Completion, 256> ready_;
    uint32_t length_{};
    Callback on_notify_;
    transport::Host& host_;
    void* owner_;
    Deferred reporting_;
};

/// A CQ whose polls move its links along. `Links` has `looks_before_yield`, rest(), descriptor(), on_sleeper(),
/// detach(qp), and poll(Poll), which returns how many links it has looked at.
template <class Links>
class PolledCq final : public Cq {
public:
    template <class... Arguments>
    PolledCq(transport::Host& host, void* owner, Callback on_notify, Arguments&... arguments)
        : Cq{host, owner, on_notify}, links_{arguments...} {}

    Links& links() { return links_; }

    size_t poll(std::span<transport::Completion> completions) override {
        uint32_t looks = 0;
        const size_t count = pop(completions, [&] {
            // A thread that sleeps between its events polls a few times around each sleep.
            constexpr uint64_t polls_of_a_sleeper = 8;
            const bool may_take_over = std::exchange(has_sleeper_, false) || ++polls_since_arm_ > polls_of_a_sleeper;
            looks = links_.poll({.may_take_over = may_take_over, .may_wait = completions.size() > 1});
        });
        if (count > 0) {
            vain_looks_ = 0;
            return count;
        }
        // MPI ranks poll without pause. With more ranks than processors, the peer that one is waiting for may
        // need this very processor.
        if ((vain_looks_ += std::max(looks, 1U)) >= Links::looks_before_yield) {
            vain_looks_ = 0;
            std::this_thread::yield();
        }
        return 0;
    }
    Status arm(bool /*solicited_only*/) override {
        request_notification();
        polls_since_arm_ = vain_looks_ = 0;
        links_.rest();
        return Status::ok();
    }
    [[nodiscard]] int links_descriptor() const override { return links_.descriptor(); }
    void note_sleeper() override {
        has_sleeper_ = true;
        links_.on_sleeper();
    }
    void detach(transport::Qp& qp) override { links_.detach(qp); }

private:
    Links links_;
    uint64_t polls_since_arm_{};
    uint32_t vain_looks_{};
    bool has_sleeper_{};  ///< The next poll is by a thread that watches the links while it sleeps.
};

}  // namespace dapl::software
