// The frames of one connection, in both directions. It owns the two halves of the data path, and reads for them. It
// knows of the carrier only that it moves bytes. The QP's lock guards it.
//
// It keeps no buffer for what arrives. A read goes to the stack, or straight to the consumer's memory once the header
// has said where that is.
#pragma once

#include "providers/ofi/receiver.h"
#include "providers/ofi/sender.h"

namespace dapl::ofi {

class Channel {
public:
    struct End {
        bool is_disconnect;  ///< The peer has said so.
        int number;          ///< Otherwise an errno, or 0 for the end of the stream. EPROTO is for a senseless frame.
    };

    Channel(Qp& qp, KeyTable& keys, Carrier& carrier)
        : carrier_{carrier},
          keys_{keys},
          writer_{carrier, keys_},
          sender_{qp, keys_, writer_},
          receiver_{qp, keys_, writer_} {}

    /// A post that is part of a stream stays unsent until the next call of transmit().
    void post(const transport::Request& request);
    /// Takes in what has arrived, up to a bound. Returns whether there was anything. transmit() is to follow.
    bool receive();
    /// Writes as much as the carrier takes. An ACK that is owed goes too if anything else does, or `with_ack`.
    void transmit(bool with_ack = false);
    void on_new_receive() { receiver_.resume(); }
    /// After this, nothing touches the consumer's memory. It flushes the requests.
    void stop();
    /// Follows stop(). Gives the bytes that have yet to go, which end with a DREQ if that is still possible.
    ByteVector say_farewell();
    /// The first end stays.
    void finish(End end);

    /// Once it has one, it neither reads nor writes.
    [[nodiscard]] const std::optional<End>& end() const { return end_; }
    [[nodiscard]] const FrameWriter& writer() const { return writer_; }
    [[nodiscard]] const Sender& sender() const { return sender_; }
    [[nodiscard]] bool is_ack_awaited() const { return receiver_.is_ack_awaited(); }

private:
    enum class Read { nothing, all_there_was, maybe_more };

    Read read_once();
    void parse(std::span<const std::byte> bytes);
    /// Each returns how many of the bytes it has used, or 0 if it needs more.
    size_t parse_header(std::span<const std::byte> bytes);
    size_t parse_payload(std::span<const std::byte> bytes);
    std::optional<Range> target() { return is_response_ ? sender_.target() : receiver_.target(); }
    void on_data(uint32_t size, bool is_placed);
    void end_if_writing_failed();

    Carrier& carrier_;
    Accessor keys_;
    FrameWriter writer_;
    Sender sender_;
    Receiver receiver_;
    std::optional<End> end_;

    // The frame that is arriving.
    bool is_response_{};
    bool is_long_{};
    uint32_t payload_left_{};
    /// The start of a header, or of the tail of a payload.
    std::array<std::byte, sizeof(Header) + sizeof(AtomicPayload)> leftover_{};
    uint32_t leftover_size_{};
};

}  // namespace dapl::ofi
