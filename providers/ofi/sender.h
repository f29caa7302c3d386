// Sends a QP's requests as frames, and takes in the peer's ACKs and responses. The QP's lock guards it.
#pragma once

#include "providers/ofi/frame_writer.h"
#include "providers/software/requester.h"

namespace dapl::ofi {

class Sender {
public:
    Sender(Qp& qp, Accessor& keys, FrameWriter& writer)
        : keys_{keys}, writer_{writer}, depth_{qp.attr().requests.depth}, requester_{qp, *this} {}

    /// Returns whether its frame may wait to share a write with later ones. An ACK that has been asked for is then on
    /// its way.
    bool post(const Request& request);
    /// Adds as many frames as the writer has room for.
    void issue();
    void stop();

    /// Takes the header of any frame, for the count that it has. Returns false if it makes no sense.
    bool on_header(const Header& header);
    /// Where the next bytes of a response go. Nothing if they are to be dropped.
    [[nodiscard]] std::optional<Range> target() const;
    void on_data(uint32_t size, bool is_placed);

    /// The peer has no receive for a request.
    [[nodiscard]] bool is_paused() const { return is_paused_; }
    [[nodiscard]] uint32_t acked() const { return acked_; }
    [[nodiscard]] uint64_t response_bytes() const { return response_bytes_; }

    /// For the requester.
    Transmit transmit(Send& work, const Request& request, const Range& local);

private:
    static constexpr FrameWriter::Source source = FrameWriter::Source::sender;

    bool retire(uint32_t acked);
    [[nodiscard]] bool awaits_response() const;

    Accessor& keys_;
    FrameWriter& writer_;
    uint32_t depth_;
    Requester<Sender> requester_;
    uint32_t acked_{};                 ///< The number of the oldest request on the wire.
    std::optional<uint32_t> dropped_;  ///< The number of the request to go back to, once no frame of ours is open.
    bool is_paused_{};
    bool is_resuming_{};
    bool is_cut_off_{};  ///< The memory of the open frame has gone, so it can never be finished.
    uint64_t response_bytes_{};
};

}  // namespace dapl::ofi
