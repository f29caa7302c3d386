// Takes the peer's requests out of the lane, and carries them out. The QP's lock guards it.
#pragma once

#include "providers/shm/link.h"
#include "providers/software/responder.h"

namespace dapl::shm {

class Receiver {
public:
    explicit Receiver(Link& link) : link_{link}, next_{link.incoming.slots.data()}, responder_{link.qp, link.keys} {}

    /// Whether progress() would find anything. It needs no lock.
    [[nodiscard]] bool has_work() const {
        return next_.load(std::memory_order_relaxed)->sequence.load(std::memory_order_acquire) !=
                   stale_sequence_.load(std::memory_order_relaxed) &&
               state_.load(std::memory_order_relaxed) == State::running;
    }
    /// For a poll that waits. If the last payload was long, the start of the next then arrives along with its slot.
    void prefetch_payload() const {
        const std::byte* payload = next_payload_.load(std::memory_order_relaxed);
        if (payload == nullptr) return;
        __builtin_prefetch(payload);
        __builtin_prefetch(payload + cache_line);
    }
    /// There must be work. Returns how many slots it has consumed. The bound keeps a busy peer from holding this
    /// thread for ever.
    uint32_t progress(uint32_t max_count = slot_count);
    /// There is a receive for the message that found none.
    void resume();
    void stop() { state_ = State::stopped; }

private:
    enum class State : uint8_t { running, rnr, stopped };

    /// What the next slot holds once the peer has filled it.
    [[nodiscard]] uint32_t sequence() const { return static_cast<uint32_t>(consumed_ + 1); }
    /// Returns whether the slot is done with. If not, the state says why.
    bool consume(Slot& slot);
    [[gnu::noinline]] bool respond(const Message& message, std::byte* payload, uint32_t size);
    [[gnu::noinline]] bool fetch(const Message& message, std::span<const std::byte> payload);
    [[nodiscard]] bool read(const Iov& targets, Range source, uint32_t end) const;
    bool read_with_help(const Iov& targets, const Range& source, uint32_t length, const std::byte* tail);
    [[gnu::cold]] bool refuse(Admission admission);

    Link& link_;
    uint64_t consumed_{};
    std::atomic<Slot*> next_;
    std::atomic<uint32_t> stale_sequence_{};  ///< What the next slot holds until the peer fills it.
    std::atomic<State> state_{};
    std::atomic<const std::byte*> next_payload_{};
    DataCursor cursor_;
    Responder<Accessor> responder_;
};

}  // namespace dapl::shm
