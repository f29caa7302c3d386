// Takes the peer's requests out of the lane, and carries them out. The QP's lock guards it.
#pragma once

#include "providers/shm/link.h"
#include "providers/software/responder.h"

namespace dapl::shm {

class Receiver {
public:
    explicit Receiver(Link& link) : link_{link}, next_{&link.incoming.at(0)}, responder_{link.qp, link.keys} {}

    // Without the lock, these are hints.
    /// Whether there is a record to consume.
    [[nodiscard]] bool has_work() const { return next().flags.load(std::memory_order_acquire) != 0 && is_running(); }
    /// What the headers say of our lane. Later ACKs are hidden behind a record that stays.
    [[nodiscard]] uint64_t acked() const {
        return std::max(next().acked.load(std::memory_order_acquire), link_.acked.load(std::memory_order_relaxed));
    }
    [[nodiscard]] bool is_next_alone() const {
        return (next().flags.load(std::memory_order_relaxed) & Header::alone) != 0;
    }
    [[nodiscard]] bool is_running() const { return state_.load(std::memory_order_relaxed) == State::running; }

    /// Carries out the next record, and leaves its ACK to the caller. Returns false if that record stays.
    bool consume();
    /// There is a receive for the message that found none.
    void resume();
    void stop() { state_ = State::stopped; }

private:
    enum class State : uint8_t { running, rnr, stopped };

    [[nodiscard]] Header& next() const { return *next_.load(std::memory_order_relaxed); }
    /// Checks a record that is no fragment, but stands for a whole message.
    static bool is_sound_whole(const Request& request, uint32_t payload);
    bool respond(const Request& request, std::byte* payload, uint32_t size);
    bool fetch(const Request& request, std::span<const std::byte> payload);
    [[nodiscard]] bool read(const Iov& targets, Range source, uint32_t end) const;
    bool read_with_help(const Iov& targets, const Range& source, uint32_t length, const std::byte* tail);
    [[gnu::cold]] bool refuse(Admission admission);

    Link& link_;
    std::atomic<Header*> next_;
    std::atomic<State> state_{};
    uint64_t end_{};  ///< Of the record that is being consumed.
    Responder<LinkAccessor> responder_;
};

inline bool Receiver::consume() {
    Header& header = next();
    const uint32_t payload = header.payload;
    const uint8_t flags = header.flags.load(std::memory_order_relaxed);
    const Request request{.operation = header.operation,
                          .flags = flags,
                          .length = header.length,
                          .remote_address = header.address,
                          .rkey = header.key,
                          .immediate = header.immediate};
    link_.acked.store(header.acked.load(std::memory_order_acquire), std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // From here on, only the copy is read.
    const bool is_fragment = (flags & (Header::by_reference | Header::placed)) == 0 &&
                             (request.is_send() || request.is_write() || request.operation == Operation::read);
    const bool is_sound = is_fragment ? payload == std::min(request.length - responder_.offset(), max_fragment)
                                      : is_sound_whole(Request{request}, payload);
    if (!is_sound) return refuse(Admission::garbage);

    const uint32_t size = is_fragment ? payload : request.length;
    if (const Admission admission = responder_.admit(request, size); admission != Admission::admitted)
        return refuse(admission);

    end_ = end_of_record(link_.consumed, payload, (flags & Header::starts_over) != 0);
    std::byte* bytes = header.payload_of(payload);
    if ((flags & Header::by_reference) != 0) {
        if (!fetch(Request{request}, {bytes, payload})) return false;
    } else {
        const bool is_allowed =
            request.has_response()
                ? respond(Request{request}, bytes, size)
                : (flags & Header::placed) != 0 || scatter(link_.keys, responder_.target(request), bytes, size);
        if (!responder_.finish(request, size, is_allowed)) return refuse(Admission::refused);
    }
    link_.consumed = end_;
    next_.store(&link_.incoming.at(end_), std::memory_order_relaxed);
    return true;
}

}  // namespace dapl::shm
