// A reliable QP. It owns a channel, and decides when what that has put off is sent. A subclass is the carrier. Its own
// lock guards it.
//
// Two things are put off, since each write is a system call or a packet. Posts that are part of a stream wait for
// each other, until a frame arrives or a poll follows no post. An ACK waits for a frame to ride on, but for somebody
// who awaits it only while a poller is there to send it soon.
#pragma once

#include "providers/ofi/channel.h"
#include "providers/ofi/hello.h"

namespace dapl::ofi {

class RcQp : public Qp, public ListHook<>, private Carrier {
public:
    RcQp(transport::Host& host, KeyTable& keys, const transport::QpAttr& attr, uint32_t number);

    Status post(const transport::Request& request) final;
    std::optional<uint64_t> progress() final;

    // These are for its connection, and take the lock.
    /// Comes before this side's REP or RTU, after which the peer may send frames.
    virtual Status join(const FabricAddress& /*peer*/, uint64_t /*stream*/) { return Status::ok(); }
    /// The socket stays its connection's, and open until detach(). It starts `ending` once the channel has ended.
    Status attach(int socket, Deferred& ending);
    /// If the carrier knows more of the cause, it sets that.
    Channel::End end(Explanation& explanation);
    /// Follows stop(). Gives the bytes that have yet to go on the socket.
    ByteVector detach();

    // These are for its pollers, and need the lock.
    [[nodiscard]] bool is_connected() const { return is_connected_; }
    /// Returns whether there is cause for transmit().
    bool receive() { return receive_frames() || is_blocked(); }
    void transmit(bool with_ack = false);
    /// For a visit. `is_last` says that no poll follows soon. Returns whether it needs another.
    bool send_what_is_due(bool is_last);

protected:
    /// Returns whether anything had arrived.
    bool receive_frames() { return channel_.receive(); }
    [[nodiscard]] bool is_blocked() const { return channel_.writer().is_blocked(); }
    [[nodiscard]] bool keeps_peer_waiting() const { return channel_.is_ack_awaited() || holds_posts(); }
    /// For an end that no read has shown.
    void finish(Channel::End end);

private:
    virtual Status open_carrier(int socket) = 0;
    /// It need not be open.
    virtual void close_carrier() = 0;
    /// Follows every call of the channel. While the writer is blocked, transmit() is to follow when there is room.
    virtual void settle_carrier() = 0;
    /// Has send_what_is_due() called by the next poll.
    virtual void ask_for_visit() = 0;
    /// Whether that poll comes soon.
    [[nodiscard]] virtual bool is_polled() const = 0;
    /// A value that grows as the peer takes what has been written.
    [[nodiscard]] virtual uint64_t delivered() const = 0;
    virtual void explain_end(Explanation& /*explanation*/) const {}
    /// Makes the last bytes of the stream fit for the socket.
    virtual void frame_farewell(ByteVector& /*unsent*/) const {}

    [[nodiscard]] bool holds_posts() const { return channel_.writer().has_unsent() && !is_blocked(); }
    /// Follows every call of the channel that may write.
    void settle();
    void disconnect();
    void on_ack_timer();

    void stop_link() final;
    void resume() final;
    [[nodiscard]] bool peer_lacks_receive() const final { return channel_.sender().is_paused(); }

    Channel channel_;
    Deferred* ending_{};
    bool is_connected_{};
    bool has_new_posts_{};  ///< Since the last visit.
    bool is_ack_timer_running_{};
    Clock::time_point ack_due_ = Clock::time_point::max();  ///< While it is polled.
    Timer ack_timer_;                                       ///< While it is not.
};

}  // namespace dapl::ofi
