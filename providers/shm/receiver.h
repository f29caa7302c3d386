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
    /// Returns how many slots it has consumed.
    uint32_t progress();
    /// There is a receive for the message that found none.
    void resume();
    void stop() { state_ = State::stopped; }

private:
    enum class State : uint8_t { running, rnr, stopped };

    [[nodiscard]] bool is_sound(const Header& header) const;
    /// Returns whether the slot is done with. If not, the state says why.
    bool consume(Slot& slot, uint32_t sequence);
    bool carry_out(const Message& message, std::byte* payload, uint32_t size);
    [[gnu::noinline]] bool fetch(const Message& message, const Header& header, const std::byte* list,
                                 uint32_t sequence);
    bool read_with_help(iovec target, iovec source, uint64_t last_word, uint32_t sequence);
    [[gnu::cold]] bool refuse(Admission admission);

    Link& link_;
    uint64_t consumed_{};
    std::atomic<Slot*> next_;
    std::atomic<uint32_t> stale_sequence_{};  ///< What the next slot holds until the peer fills it.
    std::atomic<State> state_{};
    DataCursor cursor_;
    Responder<Accessor> responder_;
};

}  // namespace dapl::shm
