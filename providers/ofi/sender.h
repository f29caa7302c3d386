// Sends a QP's requests as frames, and takes in the peer's ACKs and responses. The engine's lock guards it.
#pragma once

#include "providers/ofi/engine.h"
#include "providers/software/requester.h"

namespace dapl::ofi {

class Sender {
public:
    Sender(Qp& qp, KeyTable& keys) : keys_{keys}, depth_{qp.attr().requests.depth}, requester_{qp, *this} {}

    void attach(Wire* wire) { wire_ = wire; }
    void post(const transport::Request& request);
    void on_room() { requester_.issue(); }
    /// Takes any frame, for the count that it has. Returns false if it makes no sense.
    bool on_frame(const Header& header, const std::byte* payload);
    [[nodiscard]] bool is_paused() const { return is_paused_; }
    void stop() { requester_.flush(); }

    /// For the requester.
    Transmit transmit(Work& work, const Message& message, const Range& local);

private:
    bool retire(uint32_t acked);
    bool on_response(const std::byte* payload, uint32_t size);

    KeyTable& keys_;
    Wire* wire_{};
    uint32_t depth_;
    Requester<Sender> requester_;
    uint32_t acked_{};  ///< The number of the oldest request on the wire.
    bool is_paused_{};
    bool is_resuming_{};
};

}  // namespace dapl::ofi
