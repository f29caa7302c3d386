// A CQ. It owns the completions that QPs have pushed, and its own lock guards them.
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

    /// Any thread may call it. The CQ grows if it must.
    void push(const transport::Completion& completion, bool notifies = true) {
        std::unique_lock lock{lock_};
        if (!completions_.reserve(completions_.size() + 1)) [[unlikely]]
            return reporting_.start();
        completions_.push() = completion;
        size_.store(completions_.size(), std::memory_order_relaxed);
        if (!is_armed_ || !notifies) return;
        is_armed_ = false;
        lock.unlock();
        on_notify_();
    }

protected:
    [[nodiscard]] uint32_t size() const { return size_.load(std::memory_order_relaxed); }
    size_t pop(std::span<transport::Completion> completions) {
        const std::scoped_lock lock{lock_};
        const size_t count = std::min<size_t>(completions.size(), completions_.size());
        for (transport::Completion& each : completions.first(count)) completions_.pop(each);
        size_.store(completions_.size(), std::memory_order_relaxed);
        return count;
    }
    void request_notification() {
        const std::scoped_lock lock{lock_};
        is_armed_ = true;
    }

private:
    void report_overrun() {
        log(Level::error, "a completion was lost: out of memory");
        host_.fault(transport::Fault::cq_overrun, owner_);
    }

    BiasedLock lock_{BiasedLock::cq_rank};
    Fifo<transport::Completion> completions_;
    std::atomic<uint32_t> size_{};
    bool is_armed_{};
    uint32_t length_{};
    Callback on_notify_;
    transport::Host& host_;
    void* owner_;
    Deferred reporting_;
};

/// A CQ whose polls move its links along. `Links` has `polls_before_yield`, poll(Poll), rest() and detach(qp).
template <class Links>
class PolledCq final : public Cq {
public:
    template <class... Arguments>
    PolledCq(transport::Host& host, void* owner, Callback on_notify, Arguments&... arguments)
        : Cq{host, owner, on_notify}, links_{arguments...} {}

    Links& links() { return links_; }

    size_t poll(std::span<transport::Completion> completions) override {
        if (size() < completions.size()) poll_links(completions.size() > 1);
        if (size() > 0) {
            empty_polls_ = 0;
            return pop(completions);
        }
        // MPI ranks poll without pause. With more ranks than processors, the peer that one is waiting for may
        // need this very processor.
        if (++empty_polls_ % Links::polls_before_yield == 0) std::this_thread::yield();
        return 0;
    }
    Status arm(bool /*solicited_only*/) override {
        request_notification();
        polls_since_arm_ = empty_polls_ = 0;
        links_.rest();
        return Status::ok();
    }
    void detach(transport::Qp& qp) override { links_.detach(qp); }

private:
    [[gnu::noinline]] void poll_links(bool may_wait) {
        // A thread that sleeps between its events polls a few times around each sleep.
        constexpr uint64_t polls_of_a_sleeper = 8;
        links_.poll({.may_take_over = ++polls_since_arm_ > polls_of_a_sleeper, .may_wait = may_wait});
    }

    Links links_;
    uint64_t polls_since_arm_{};
    uint32_t empty_polls_{};
};

}  // namespace dapl::software
