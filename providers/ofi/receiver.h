// Carries out the requests in the peer's frames. It owns the responses that have yet to be sent, and the QP's lock
// guards it.
//
// A send that finds no receive must not hold up the stream, which also brings the ACKs of this side's requests.
// So, as on a card, it and all after it are dropped, and the peer sends them again.
#pragma once

#include <boost/circular_buffer.hpp>

#include "providers/ofi/frame_writer.h"
#include "providers/software/responder.h"

namespace dapl::ofi {

class Receiver {
public:
    Receiver(Qp& qp, Accessor& keys, FrameWriter& writer)
        : qp_{qp}, keys_{keys}, writer_{writer}, responder_{qp, keys} {}

    /// Takes the header of a request, which an atomic's `operands` follow. Returns false if it makes no sense.
    bool on_header(const Header& header, const std::byte* operands);
    /// Where the next bytes of its payload go. Nothing if they are to be dropped.
    std::optional<Range> target();
    void on_data(uint32_t size, bool is_placed);

    /// Adds what the writer has room for: RNR NAKs, responses, and last the NAK, if a request has been refused.
    void respond();
    /// There may be a receive for the message that found none.
    void resume();
    /// Whether the peer is waiting for the ACK that is owed.
    [[nodiscard]] bool is_ack_awaited() const { return is_ack_awaited_ && writer_.owes_ack(); }
    /// It drops all further requests.
    void stop();

private:
    static constexpr FrameWriter::Source source = FrameWriter::Source::receiver;

    struct Response {
        uint32_t number;
        uint32_t length;
        transport::Segment rest;  ///< Of a read.
        std::optional<uint64_t> word;
    };

    void queue_response(const std::byte* operands);
    [[nodiscard]] Range source_of(const Response& response) const;
    /// Adds one frame of the oldest response, or goes on with that.
    void send_response();
    /// A request is complete once its response, and all earlier ones, have been sent.
    void update_acked() { writer_.set_acked(responses_.empty() ? finished_ : responses_.front().number); }

    Qp& qp_;
    Accessor& keys_;
    FrameWriter& writer_;
    Responder<Accessor> responder_;
    boost::circular_buffer<Response> responses_{max_outstanding_reads};
    Request request_{};  ///< Of the newest frame, as are the next two.
    bool asks_for_ack_{};
    bool is_landing_{};
    uint32_t finished_{};
    bool is_ack_awaited_{};
    bool is_dropping_{};
    bool owes_rnr_nak_{};
    bool owes_resume_{};
    bool is_stopped_{};
};

}  // namespace dapl::ofi
