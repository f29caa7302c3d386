// Carries out the requests in the peer's frames. It owns the responses that have yet to be sent, and the engine's
// lock guards it.
//
// A send that finds no receive must not hold up the stream, which also brings the ACKs of this side's requests.
// So, as on a card, it and all after it are dropped, and the peer sends them again.
#pragma once

#include "providers/ofi/engine.h"
#include "providers/software/responder.h"

namespace dapl::ofi {

class Receiver {
public:
    Receiver(Qp& qp, Engine& engine);

    void attach(Wire* wire) { wire_ = wire; }
    /// How many requests are complete, with their responses sent.
    [[nodiscard]] uint32_t acked() const { return responses_.empty() ? finished_ : responses_.at(0).number; }
    /// Returns false if it makes no sense.
    bool on_request(const Header& header, const std::byte* payload);
    /// Sends what the wire has room for: the responses, and then the NAK, if a request has been refused.
    void respond();
    void resume();
    /// The peer needs nothing more from this side.
    void stop();

private:
    struct Response {
        uint32_t number;
        uint32_t length;
        transport::Segment rest;  ///< Of a read.
        std::optional<uint64_t> word;
    };

    void land(const Header& header, const Message& message, const std::byte* payload);
    void queue_response(const Message& message, const std::byte* payload);
    /// Returns whether all of it has been sent.
    bool send(Response& response);
    void on_nak_timeout();

    Qp& qp_;
    KeyTable& keys_;
    Wire* wire_{};
    Responder<KeyTable> responder_;
    WorkRing<Response> responses_{{max_outstanding_reads, 0}};
    uint32_t finished_{};
    bool is_dropping_{};
    bool is_stopped_{};
    Timer nak_timer_;
};

}  // namespace dapl::ofi
