// A reliable QP. It owns a channel on its connection's socket, and decides when what that has put off is sent. Its
// own lock guards it.
//
// Two things are put off, since each write is a system call and a packet. Posts that are part of a stream wait for
// each other, until a frame arrives or a poll follows no post. An ACK waits for a frame to ride on, but for somebody
// who awaits it only while a poller is there to send it soon.
#pragma once

#include "providers/ofi/channel.h"
#include "providers/ofi/poller.h"
#include "providers/ofi/socket_carrier.h"

namespace dapl::ofi {

class RcQp final : public Qp, public ListHook<> {
public:
    RcQp(transport::Host& host, KeyTable& keys, const transport::QpAttr& attr, uint32_t number);
    Status open();

    Status post(const transport::Request& request) override;
    std::optional<uint64_t> progress() override;

    // These are for its connection, and take the lock.
    /// It starts `ending` once the channel has ended.
    Status attach(int socket, Deferred& ending);
    Channel::End end();
    /// Follows stop(). Gives the bytes that have yet to go.
    ByteVector detach();

    // These are for its pollers, and need the lock.
    [[nodiscard]] bool is_connected() const { return carrier_.is_open(); }
    /// Returns whether there is cause for transmit().
    bool receive() { return channel_.receive() || channel_.writer().is_blocked(); }
    void transmit(bool with_ack = false);
    /// Whether the service thread has had to move it along since the last call.
    bool take_served() { return std::exchange(has_been_served_, false); }
    /// For a visit. `is_last` says that no poll follows soon. Returns whether it needs another.
    bool send_what_is_due(bool is_last);
    /// The one that has taken it from the service thread, or null.
    [[nodiscard]] const Poller* poller() const { return poller_; }
    void set_poller(const Poller* poller);
    /// Hands it to the service thread. Returns whether anybody had been kept waiting.
    bool give_back();

private:
    [[nodiscard]] bool holds_posts() const { return channel_.writer().has_unsent() && !channel_.writer().is_blocked(); }
    /// Follows every call of the channel that may write.
    void settle();
    void count_socket(int change);
    void close_carrier();

    // The service thread's calls.
    void on_ready();
    void on_ack_timer();

    void stop_link() override;
    void resume() override;
    [[nodiscard]] bool peer_lacks_receive() const override { return channel_.sender().is_paused(); }

    SocketCarrier carrier_;
    Channel channel_;
    Deferred* ending_{};
    const Poller* poller_{};
    bool has_been_served_{};
    bool has_new_posts_{};  ///< Since the last visit.
    bool is_ack_timer_running_{};
    Clock::time_point ack_due_ = Clock::time_point::max();  ///< While it is polled.
    Timer ack_timer_;                                       ///< While it is not.
};

}  // namespace dapl::ofi
